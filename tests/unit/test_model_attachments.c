/* What becomes of attachments. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "effect/model/openai/openai_chat.h"
#include "support/asking.h"
#include "support/test.h"

#define INLINE(type, mime_type, value)                                                             \
    "{'type':'" type "','source':{'type':'data','mimeType':'" mime_type "','value':'" value "'}}"
#define LINKED(type, url) "{'type':'" type "','source':{'type':'url','value':'" url "'}}"
#define PNG(value) INLINE("image", "image/png", value)

static void attach(struct asking *asking, const char *id, const char *parts)
{
    char *message = memory_format("{'id':'%s','role':'user','content':[%s]}", id, parts);
    asking_add(asking, message);
    free(message);
}

TEST(what_can_be_sent_is_sent)
{
    static const char *const cases[][2] = {
        {INLINE("image", "image/svg+xml", "PHN2Zy8+"), "\"<svg/>\""},
        {INLINE("document", "application/vnd.ms-excel", "YSxi"), "\"a,b\""},
        {INLINE("document", "Text/CSV; charset=windows-1252", "WvxyaWNo"), "\"Zürich\""},
        {INLINE("document", "text/plain", "Pz8_\\nYQ"), "\"???a\""},
        {LINKED("document", "data:text/plain;base64,YQ=="), "\"a\""},
        {PNG("/9j/AAAA"), "data:image/jpeg;base64,/9j/AAAA"},
        {INLINE("document", "image/jpg", "QQ"), "data:image/jpeg;base64,QQ=="},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct asking asking = {.api = &openai_chat_api};
        attach(&asking, "u", cases[index][0]);
        asking_start(&asking);
        assert_true(asking_has(&asking, cases[index][1]));
        assert_string_equal(asking_accept(&asking), "");
        asking_free(&asking);
    }
}

/* Frees `asking`. */
static void expect_left_out(struct asking *asking, const char *cause)
{
    asking_start(asking);
    assert_true(asking_has(asking, "\"content\":\"[An attachment ("));
    assert_true(asking_has(asking, cause));
    assert_false(asking_refuse(asking, "Bad image."));
    const char *notice = asking_accept(asking);
    assert_ptr_equal(strstr(notice, "attachment_left_out u: "), notice);
    assert_non_null(strstr(notice, cause));
    asking_free(asking);
}

TEST(the_model_and_the_client_are_told_of_the_rest)
{
    static const char *const cases[][2] = {
        {INLINE("image", "image/heic", "QQ=="), "cannot read image/heic"},
        {INLINE("video", "video/mp4", "QQ=="), "cannot read video/mp4"},
        {INLINE("audio", "audio/ogg", "QQ=="), "cannot read audio/ogg"},
        {INLINE("document", "application/msword", "QQ=="), "cannot read application/msword"},
        {INLINE("document", "application/vnd.ms-excel", "YQBi"), "cannot read application/vnd"},
        {INLINE("document", "text/plain", "WvxyaWNo"), "is not valid UTF-8 at byte 1"},
        {INLINE("document", "text/plain", "IA=="), "it is empty"},
        {PNG("not base64!"), "not valid base64"},
        {PNG(""), "it is empty"},
        {LINKED("video", "https://a.test/v"), "(https://a.test/v)"},
        {"{'type':'image','metadata':{'filename':'a.png'},'source':{'type':'file','value':'f'}}",
         "(a.png)"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct asking asking = {.api = &openai_chat_api};
        attach(&asking, "u", cases[index][0]);
        expect_left_out(&asking, cases[index][1]);
    }
    struct asking asking = {.api = &openai_chat_api};
    char *large = memory_format("%0*d", 28 * 1024 * 1024, 0);
    const cJSON *parts =
        asking_add(&asking, "{'id':'u','role':'user','content':[" PNG("") "]}")->parts;
    json_set_string((cJSON *)json_get(parts->child, "source"), "value", large);
    expect_left_out(&asking, "larger than");
    free(large);
}

TEST(the_image_of_a_result_follows_the_last_result)
{
    struct asking asking = {.api = &openai_chat_api};
    struct message *answer = asking_add(&asking, "{'role':'assistant'}");
    message_add_call(answer, "a", "f");
    message_add_call(answer, "b", "f");
    asking_add(&asking, "{'role':'tool','toolCallId':'a','content':[" PNG("QQ==") "]}");
    asking_add(&asking, "{'role':'tool','toolCallId':'b','content':' '}");
    asking_start(&asking);
    asking_expect(&asking, "/messages/1/content", "'[Its attachments follow.]'");
    asking_expect(&asking, "/messages/2/content", "'(no content)'");
    asking_expect(&asking, "/messages/3/content/1/image_url/url", "'data:image/png;base64,QQ=='");
    asking_free(&asking);
}

/* The provider refuses any request that has a bad one. Returns how many it refused. */
static int ask_until_accepted(struct asking *asking)
{
    int count = 0;
    for (asking_start(asking); asking_has(asking, "base64,Bad"); count++)
        assert_true(asking_refuse(asking, "No."));
    return count;
}

TEST(a_refused_attachment_is_found_and_costs_no_other)
{
    struct asking asking = {.api = &openai_chat_api};
    attach(&asking, "a", PNG("Old1"));
    attach(&asking, "b", PNG("Bad1") "," PNG("New1"));
    assert_int_equal(ask_until_accepted(&asking), 2);
    assert_true(asking_has(&asking, "Old1") && asking_has(&asking, "New1"));
    static const char notice[] = "attachment_left_out b: The model was not given an attachment "
                                 "(image/png): the model's provider refused it (No.).\n";
    assert_string_equal(asking_accept(&asking), notice);

    assert_int_equal(ask_until_accepted(&asking), 0);
    assert_string_equal(asking_accept(&asking), notice);
    attach(&asking, "c", PNG("Bad1"));
    assert_int_equal(ask_until_accepted(&asking), 1);
    asking_free(&asking);
}

TEST(no_number_of_bad_old_ones_hides_a_new_one)
{
    struct asking asking = {.api = &openai_chat_api};
    for (int count = 0; count < 100; count++)
        attach(&asking, "a", PNG("Bad1"));
    ask_until_accepted(&asking);
    attach(&asking, "b", PNG("New1"));
    ask_until_accepted(&asking);
    assert_true(asking_has(&asking, "New1"));
    asking_free(&asking);
}

TEST(a_server_without_documents_still_gets_the_images)
{
    struct asking asking = {.api = &openai_chat_api};
    attach(&asking, "a",
           PNG("Old1") "," INLINE("document", "application/pdf",
                                  "Bad1") "," INLINE("document", "application/pdf", "Bad2"));
    ask_until_accepted(&asking);
    assert_true(asking_has(&asking, "Old1"));
    asking_free(&asking);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_can_be_sent_is_sent),
        cmocka_unit_test(the_model_and_the_client_are_told_of_the_rest),
        cmocka_unit_test(the_image_of_a_result_follows_the_last_result),
        cmocka_unit_test(a_refused_attachment_is_found_and_costs_no_other),
        cmocka_unit_test(no_number_of_bad_old_ones_hides_a_new_one),
        cmocka_unit_test(a_server_without_documents_still_gets_the_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
