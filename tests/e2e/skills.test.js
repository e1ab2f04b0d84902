// Skills: what the model is told of them, and what it can read.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

import { assertFailure, callTool } from './support/call.js';
import { checkEach } from './support/cases.js';
import { Client } from './support/client.js';
import { chat, deskAgent, INSTRUCTIONS, startDesk, THREAD } from './support/desk.js';
import { runCommand, writeConfig } from './support/gateway.js';
import { test } from './support/test.js';

const NOWHERE = 'http://127.0.0.1:1';
const front = (lines) => `---\n${lines}\n---\n`;
const skill = (name, text = 'Do it.\n') => front(`name: ${name}\ndescription: For ${name}.`) + text;

/** Returns a folder with these files. `{link}` is a symbolic link, and `..` has room for more. */
function writeSkills(t, files) {
  const root = join(t.directory(), 'skills');
  mkdirSync(root);
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content.link === 'string') symlinkSync(content.link, path);
    else writeFileSync(path, content);
  }
  return root;
}

test('names and descriptions follow the instructions, however the files were saved', async (t) => {
  const windows = front('name: b\ndescription: |\n  Two\n  lines, é.\nlicense: MIT\nother: [1]');
  const skills = writeSkills(t, {
    'b/SKILL.md': `\ufeff${windows}\nFirst.\n---\nSecond.`.replaceAll('\n', '\r\n'),
    '..data/a/SKILL.md': skill('a'),
    a: { link: '..data/a' },
    'README.md': 'Not a skill.',
    'drafts/notes.md': 'Nor this.',
  });
  const desk = await startDesk(t, { agent: { skills } });

  const { system, body } = await chat(desk, 'Hi', 'Hello.');

  assert.ok(system.startsWith(`${INSTRUCTIONS}\n\n`));
  assert.ok(system.endsWith('\n- a: For a.\n- b: Two lines, é.'), system);
  const names = body.tools.map((tool) => tool.function.name);
  assert.deepEqual(names, ['lookup', 'cancel', 'load_skill', 'read_skill_file']);
  assert.equal(await callTool(desk, 'load_skill', { name: 'a' }), 'Do it.\n');
  assert.equal(await callTool(desk, 'load_skill', { name: 'b' }), 'First.\r\n---\r\nSecond.');
  const unknown = await callTool(desk, 'load_skill', { name: 'drafts' });
  assertFailure(unknown, 'invalid_arguments', /"a".*"b"/);
});

test('only text within the skill can be read, and only that skill is listed', async (t) => {
  const skills = writeSkills(t, {
    '../outside/private.txt': 'private',
    'a/SKILL.md': skill('a'),
    'a/.env': 'private',
    'a/docs/é.md': 'é\n',
    'a/same.md': { link: 'docs/é.md' },
    'a/loop': { link: '.' },
    'a/out.md': { link: '../../outside/private.txt' },
    'a/out': { link: '../../outside' },
    'a/env.md': { link: '.env' },
    'a/neighbour.md': { link: '../ab/SKILL.md' },
    'a/logo.png': Buffer.from([0x89, 0x50, 0x4e, 0x47]),
    'a/zero.txt': 'a\0b',
    'a/large.txt': 'x'.repeat(2049),
    'ab/SKILL.md': skill('ab', 'private'),
  });
  execFileSync('mkfifo', [join(skills, 'a/pipe')]);
  const config = { limits: { toolResultSize: 2048 } };
  const desk = await startDesk(t, { agent: { skills }, config });
  const read = (path) => callTool(desk, 'read_skill_file', { name: 'a', path });
  const refusals = {
    '../ab/SKILL.md': /is not allowed/,
    'docs/../../../outside/private.txt': /is not allowed/,
    [join(skills, '../outside/private.txt')]: /is not allowed/,
    '.env': /is not allowed/,
    'out.md': /link that leaves the folder/,
    'out/private.txt': /link that leaves the folder/,
    'neighbour.md': /link that leaves the folder/,
    'env.md': /hidden file/,
    'logo.png': /is binary/,
    'zero.txt': /is binary/,
    'large.txt': /^large\.txt is larger than 2048 bytes/,
    'absent.md': /^absent\.md does not exist/,
    'same.md\0': /does not exist/,
    docs: /is not a file/,
    pipe: /is not a file/,
  };

  assert.equal(await read('./docs/é.md'), 'é\n');
  assert.equal(await read('same.md'), 'é\n');
  await checkEach(refusals, async (message, path) => {
    assertFailure(await read(path), 'tool_failed', message);
  });
  const listed = (await callTool(desk, 'load_skill', { name: 'a' })).match(/(?<=^- ).*/gm);
  assert.deepEqual(listed, ['docs/é.md', 'large.txt', 'logo.png', 'same.md', 'zero.txt']);

  rmSync(join(skills, 'a'), { recursive: true });
  symlinkSync('../outside', join(skills, 'a'));
  assertFailure(await read('private.txt'), 'tool_failed', /link that leaves the folder/);
});

test('a skill is read when it is asked for, and a thread keeps what it was given', async (t) => {
  const skills = writeSkills(t, { 'a/SKILL.md': skill('a', 'At start-up.') });
  const desk = await startDesk(t, { agent: { skills } });
  writeFileSync(join(skills, 'a/SKILL.md'), skill('a', 'When loaded.'));
  const run = desk.client.say('Go on.');
  await desk.model.callTools({ id: 'c1', name: 'load_skill', input: { name: 'a' } });
  await desk.model.answer('Done.');
  await run.endsIn('success');

  await desk.gateway.kill();
  writeFileSync(join(skills, 'a/SKILL.md'), skill('a', 'Later.'));
  const client = new Client(await desk.startNode(), THREAD);
  const { conversation } = await chat({ ...desk, client }, 'And now?', 'The same.');

  assert.ok(conversation.includes('tool: When loaded.'), conversation.join('\n'));
});

test('a folder that is not in the format stops the start, with the file and line', async (t) => {
  const one = (text) => ({ 'a/SKILL.md': text });
  const good = one(skill('a'));
  const upstream = { model: undefined, instructions: undefined, tools: undefined };
  const cases = {
    'no folder': [good, /skills: cannot open the folder/, { skills: 'absent' }],
    'no skills': [{ 'SKILL.md': skill('a') }, /must hold 1 to 500 folders/],
    'no front matter': [one('# A'), /a\/SKILL\.md: must start with front matter/],
    'no end to it': [one('---\nname: a\n'), /must start with front matter/],
    'bad YAML': [one(front('name: a\ndescription: Use: often')), /SKILL\.md:3: not valid YAML/],
    'no description': [one(front('name: a')), /needs the key "description"/],
    'an empty one': [one(front('name: a\ndescription: " "')), /:3: description: must be 1 to/],
    'a long one': [one(front(`name: a\ndescription: ${'é'.repeat(1025)}`)), /1 to 1024 char/],
    'a bad name': [one(skill('a--b')), /SKILL\.md:2: name: must be 1 to 64 lowercase/],
    'another name': [one(skill('b')), /must be the name of the skill's folder/],
    'a link out': [{ '../a/SKILL.md': skill('a'), a: { link: '../a' } }, /leaves the folder/],
    'a taken name': [good, /tool named load_skill/, { tools: { load_skill: { result: 1 } } }],
    'an upstream': [good, /skills: cannot go with/, { ...upstream, upstream: { url: NOWHERE } }],
  };

  await checkEach(cases, async ([files, message, keys]) => {
    const agent = { skills: writeSkills(t, files), ...keys };
    const config = writeConfig(t, { agents: { default: deskAgent(NOWHERE, NOWHERE, { agent }) } });
    const { code, stderr } = await runCommand(t, ['--check', '--config', config]);
    assert.match(stderr, message);
    assert.notEqual(code, 0);
  });
});
