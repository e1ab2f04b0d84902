/* The archive's settings, its queue and its folder. S3 is in tests/e2e/store/archive-s3.test.js. */
#include "support/test.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "log/archive/archive.h"

#define OBJECT "archive/fo/folder/a"

struct answer {
    int count;
    enum archive_status status;
    char problem[512];
    char text[64];
    size_t length;
};

/* Each test runs in a new working directory, whose archive is `archive`. */
static char directory[64];
static uv_loop_t loop;
static struct archive_settings *settings;
static struct archive *archive;

static void reopen(void)
{
    archive_close(archive);
    archive = archive_open(&loop, NULL, settings);
}

static int set_up(void **unused __attribute__((unused)))
{
    snprintf(directory, sizeof directory, "/tmp/test_archive.XXXXXX");
    uv_loop_init(&loop);
    settings = archive_settings_within(".");
    reopen();
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

static int tear_down(void **unused __attribute__((unused)))
{
    archive_close(archive);
    archive = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
    archive_settings_free(settings);
    return uv_loop_close(&loop) || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void on_answer(void *context, const struct archive_reply *reply)
{
    struct answer *answer = context;
    answer->count++;
    answer->status = reply->status;
    assert_int_equal(reply->problem == NULL, reply->status == ARCHIVE_OK);
    snprintf(answer->problem, sizeof answer->problem, "%s", reply->problem ? reply->problem : "");
    if (reply->bytes) {
        answer->length = reply->bytes->length;
        snprintf(answer->text, sizeof answer->text, "%s", buffer_string(reply->bytes));
    }
}

static struct answer await(struct answer *answer)
{
    assert_int_equal(answer->count, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(answer->count, 1);
    return *answer;
}

static struct archive_request *start_put(const char *folder, const char *name, const char *text,
                                         struct answer *answer)
{
    struct buffer bytes = {0};
    buffer_append_string(&bytes, text);
    struct archive_request *request = archive_put(archive, folder, name, &bytes, on_answer, answer);
    assert_null(bytes.data);
    return request;
}

static struct answer put(const char *folder, const char *name, const char *text)
{
    struct answer answer = {0};
    start_put(folder, name, text, &answer);
    return await(&answer);
}

static struct answer get(const char *folder, const char *name)
{
    struct answer answer = {0};
    archive_get(archive, folder, name, on_answer, &answer);
    return await(&answer);
}

static struct answer remove_folder(const char *folder)
{
    struct answer answer = {0};
    archive_remove(archive, folder, on_answer, &answer);
    return await(&answer);
}

static void assert_failed(struct answer answer, const char *problem)
{
    assert_int_equal(answer.status, ARCHIVE_FAILED);
    if (!strstr(answer.problem, problem))
        fail_msg("expected %s, got %s", problem, answer.problem);
}

static unsigned mode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mode & 0777 : 0;
}

static size_t count_matches(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

TEST(a_put_replaces_and_only_the_owner_can_read_it)
{
    assert_int_equal(put("folder", "a", "the first").status, ARCHIVE_OK);
    assert_int_equal(put("folder", "a", "second").status, ARCHIVE_OK);
    assert_int_equal(put("folder", "empty", "").status, ARCHIVE_OK);
    reopen();
    assert_string_equal(get("folder", "a").text, "second");
    assert_int_equal(get("folder", "empty").status, ARCHIVE_OK);
    assert_int_equal(get("folder", "b").status, ARCHIVE_MISSING);
    assert_int_equal(get("other", "a").status, ARCHIVE_MISSING);
    assert_int_equal(mode_of(OBJECT), 0600);
    assert_int_equal(mode_of("archive") & mode_of("archive/fo"), 0700);
    assert_int_equal(mode_of("archive/fo/folder"), 0700);
}

TEST(a_put_that_does_not_fit_leaves_the_old_object_and_nothing_else)
{
    char *large = memory_format("%*s", 1000000, "");
    assert_int_equal(put("folder", "a", large).status, ARCHIVE_OK);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    struct answer answer = put("folder", "a", large + 1);
    setrlimit(RLIMIT_FSIZE, &before);
    free(large);

    assert_failed(answer, "File too large");
    assert_int_equal(get("folder", "a").length, 1000000);
    assert_int_equal(count_matches("archive/fo/folder/.[!.]*"), 0);
}

TEST(a_remove_takes_the_whole_folder_and_no_other)
{
    assert_int_equal(remove_folder("folder").status, ARCHIVE_OK);
    put("folder", "a", "one");
    put("folder", "b", "two");
    put("folder2", "a", "kept");
    assert_int_equal(close(creat("archive/fo/folder/.left-by-a-kill", 0600)), 0);

    assert_int_equal(remove_folder("folder").status, ARCHIVE_OK);
    assert_int_equal(mode_of("archive/fo/folder"), 0);
    assert_int_equal(remove_folder("folder").status, ARCHIVE_OK);
    assert_int_equal(remove_folder("other").status, ARCHIVE_OK);
    assert_string_equal(get("folder2", "a").text, "kept");
}

TEST(a_disk_that_is_not_mounted_is_neither_empty_nor_written_to)
{
    put("folder", "a", "one");
    assert_int_equal(rename("archive", "away"), 0);
    for (int has_mount_point = 0; has_mount_point < 2; has_mount_point++) {
        assert_failed(get("folder", "a"), "mounted");
        assert_failed(put("folder", "b", "two"), "mounted");
        assert_failed(remove_folder("folder"), "mounted");
        mkdir("archive", 0700);
    }
    reopen();
    assert_failed(get("folder", "a"), "mounted");
    assert_int_equal(rename("away", "archive"), 0);
    assert_string_equal(get("folder", "a").text, "one");
}

TEST(a_configured_folder_is_never_created)
{
    settings->creates_path = false;
    reopen();
    assert_failed(put("folder", "a", "one"), "cannot open the folder ./archive");
    assert_failed(remove_folder("folder"), "No such file");
    assert_int_equal(mkdir("archive", 0700), 0);
    assert_int_equal(put("folder", "a", "one").status, ARCHIVE_OK);
}

TEST(what_cannot_be_read_is_not_missing)
{
    put("folder", "b", "two");
    assert_int_equal(mkdir(OBJECT, 0700), 0);
    assert_failed(get("folder", "a"), "Is a directory");
    assert_failed(remove_folder("folder"), "Is a directory");
}

TEST(no_name_leads_out_of_its_folder)
{
    static const char *const names[] = {"", ".", "..", "../a", "a/b", "a b", "a?b", "\xC3\xA9"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        assert_failed(put("folder", names[index], "one"), "not the name");
        assert_failed(get(names[index], "a"), "not the name");
        assert_failed(remove_folder(names[index]), "not the name");
    }
    assert_int_equal(count_matches("*"), 0);
}

TEST(calls_keep_their_order_even_if_forgotten)
{
    struct answer forgotten = {0}, before = {0}, after = {0};
    archive_forget(start_put("folder", "a", "one", &forgotten));
    archive_forget(start_put("folder", "a", "two", &forgotten));
    archive_forget(archive_get(archive, "folder", "a", on_answer, &forgotten));
    archive_get(archive, "folder", "a", on_answer, &before);
    archive_remove(archive, "folder", NULL, NULL);
    archive_get(archive, "folder", "a", on_answer, &after);
    archive_forget(NULL);

    assert_int_equal(await(&after).status, ARCHIVE_MISSING);
    assert_string_equal(before.text, "two");
    assert_int_equal(forgotten.count, 0);
}

static void close_on_answer(void *context, const struct archive_reply *reply)
{
    on_answer(context, reply);
    archive_close(archive);
    archive = NULL;
}

TEST(a_callback_may_close_it_with_calls_under_way)
{
    struct answer first = {0}, dropped = {0};
    archive_remove(archive, "folder", close_on_answer, &first);
    start_put("folder", "a", "one", &dropped);
    archive_remove(archive, "other", NULL, NULL);
    await(&first);
    assert_int_equal(dropped.count, 0);
    assert_int_equal(mode_of(OBJECT), 0);
}

/* Opening a pipe blocks until it has a writer, as a read blocks on a disk that hangs. */
TEST(a_disk_that_hangs_fails_its_calls_and_leaves_threads_for_others)
{
    put("folder", "b", "two");
    assert_int_equal(mkfifo(OBJECT, 0600), 0);
    settings->timeout_ms = 20;
    reopen();
    struct answer answers[6] = {0};
    for (size_t index = 0; index < COUNT_OF(answers); index++)
        archive_get(archive, "folder", "a", on_answer, &answers[index]);
    for (size_t index = 0; index < COUNT_OF(answers); index++) {
        while (!answers[index].count)
            uv_run(&loop, UV_RUN_NOWAIT);
        assert_failed(answers[index], index < 2 ? "in time" : "busy");
    }

    uv_fs_t other = {0};
    uv_fs_access(&loop, &other, "absent", F_OK, uv_fs_req_cleanup);
    while (other.path)
        uv_run(&loop, UV_RUN_NOWAIT);

    while (uv_run(&loop, UV_RUN_NOWAIT)) {
        int writer = open(OBJECT, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (writer >= 0)
            close(writer);
    }
    assert_int_equal(answers[0].count, 1);
}

/* `expected` is the path, or the bucket's URL and the prefix, or a part of the message. */
static void assert_parsed(const char *url, const char *endpoint, const char *expected)
{
    struct error error;
    struct archive_settings *parsed = archive_settings_parse(url, endpoint, &error);
    if (!parsed) {
        if (!strstr(error.message, expected) || strstr(error.message, "hunter2"))
            fail_msg("expected %s, got %s", expected, error.message);
        return;
    }
    char *place = parsed->path ? memory_copy_string(parsed->path)
                               : memory_format("%s %s", parsed->bucket_url, parsed->prefix);
    assert_string_equal(place, expected);
    free(place);
    archive_settings_free(parsed);
}

TEST(a_folder_is_named_as_people_type_it)
{
    assert_int_equal(mkdir("a b", 0700), 0);
    assert_parsed("a b", NULL, "a b");
    assert_parsed("/tmp", NULL, "/tmp");
    assert_parsed("file:///tmp", NULL, "/tmp");
    assert_parsed("FILE://localhost/tmp", NULL, "/tmp");
    assert_parsed("file://./a%20b", NULL, "./a b");
    assert_parsed("file:a b", NULL, "a b");
    assert_parsed("file://tmp/a", NULL, "url: after file:// comes a host");
    assert_parsed("file:///100%", NULL, "url: a percent sign");
    assert_parsed("~/a", NULL, "url: only a shell");
    assert_parsed("absent", NULL, "create it, or mount its disk");
    assert_parsed("https://a:hunter2@s3.test/b", NULL, "url: must be s3://bucket/prefix");
}

TEST(a_bucket_is_found_by_the_usual_variables)
{
    clearenv();
    assert_parsed("s3://b", NULL, "url: S3 needs the variable AWS_ACCESS_KEY_ID");
    setenv("AWS_ACCESS_KEY_ID", "key", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "hunter2\n", 1);
    assert_parsed("s3://b", NULL, "AWS_SECRET_ACCESS_KEY has a space");
    setenv("AWS_SECRET_ACCESS_KEY", "hunter2", 1);
    assert_parsed("s3://b", NULL, "https://b.s3.us-east-1.amazonaws.com ");
    setenv("AWS_DEFAULT_REGION", "cn-north-1", 1);
    assert_parsed("s3://b/p", NULL, "https://b.s3.cn-north-1.amazonaws.com.cn p/");
    setenv("AWS_REGION", "eu-west-1", 1);
    assert_parsed("s3://b.c//p//q/", NULL, "https://s3.eu-west-1.amazonaws.com/b.c p/q/");
    setenv("AWS_ENDPOINT_URL", "http://any.test/", 1);
    assert_parsed("s3://b", NULL, "http://any.test/b ");
    setenv("AWS_ENDPOINT_URL_S3", "s3.test", 1);
    assert_parsed("s3://b", NULL, "AWS_ENDPOINT_URL_S3: must start with http");
    assert_parsed("s3://b", "https://own.test:9000", "https://own.test:9000/b ");

    assert_parsed("s3://b", "https://a:hunter2@own.test", "endpoint: must have neither");
    assert_parsed("s3://a:hunter2@b", NULL, "url: must be s3://bucket");
    assert_parsed("s3:///p", NULL, "url: must be s3://bucket");
    assert_parsed("s3://b/../c", NULL, "url: the prefix");
    assert_parsed("s3://b/p?region=x", NULL, "url: the prefix");
    setenv("AWS_REGION", "a.test/", 1);
    assert_parsed("s3://b", NULL, "AWS_REGION must be a region");
}

#define ARCHIVE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARCHIVE_TEST(a_put_replaces_and_only_the_owner_can_read_it),
        ARCHIVE_TEST(a_put_that_does_not_fit_leaves_the_old_object_and_nothing_else),
        ARCHIVE_TEST(a_remove_takes_the_whole_folder_and_no_other),
        ARCHIVE_TEST(a_disk_that_is_not_mounted_is_neither_empty_nor_written_to),
        ARCHIVE_TEST(a_configured_folder_is_never_created),
        ARCHIVE_TEST(what_cannot_be_read_is_not_missing),
        ARCHIVE_TEST(no_name_leads_out_of_its_folder),
        ARCHIVE_TEST(calls_keep_their_order_even_if_forgotten),
        ARCHIVE_TEST(a_callback_may_close_it_with_calls_under_way),
        ARCHIVE_TEST(a_disk_that_hangs_fails_its_calls_and_leaves_threads_for_others),
        ARCHIVE_TEST(a_folder_is_named_as_people_type_it),
        ARCHIVE_TEST(a_bucket_is_found_by_the_usual_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
