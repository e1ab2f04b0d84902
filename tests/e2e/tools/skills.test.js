// Skills: what the model is told of them, and what it can read.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

import { assertFailure, callTool } from '../support/call.js';
import { checkEach } from '../support/cases.js';
import { Client } from '../support/client.js';
import { chat, deskAgent, INSTRUCTIONS, startDesk, THREAD } from '../support/desk.js';
import { runCommand, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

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

test('skills that bend the format load, and one that cannot is left out alone', async (t) => {
  const long = 'é'.repeat(2000);
  const described = {
    colon: ['name: colon\ndescription: Use when: asked', 'Use when: asked'],
    crlf: ['description: Use when:\r\n  asked: twice\r\nname: crlf\r', 'Use when: asked: twice'],
    hint: ['description: "Say \\"hi\\""\nargument-hint: [a] [b]', 'Say "hi"'],
    indented: ['description:\n  Use when: asked\nlicense: MIT', 'Use when: asked'],
    long: [`name: long\ndescription: ${long}`, long],
    marked: ['description: *New* "skill"', '*New* "skill"'],
    Named_otherwise: ['name: PDF Tools\ndescription: For PDFs.', 'For PDFs.'],
    vast: [`description: ${'x'.repeat(9000)}`, 'x'.repeat(8191)],
  };
  const unusable = {
    bare: ['# A', /must start with front matter/],
    endless: ['---\nname: a\n', /must start with front matter/],
    silent: [front('name: silent'), /has no description/],
    blank: [front('description: " "'), /has no description/],
    latin: [Buffer.from(front('description: Zürich'), 'latin1'), /not valid UTF-8 at byte 18/],
  };
  const skills = writeSkills(t, Object.fromEntries([
    ...Object.entries(described).map(([name, [yaml]]) => [`${name}/SKILL.md`, `${front(yaml)}Go.`]),
    ...Object.entries(unusable).map(([name, [contents]]) => [`${name}/SKILL.md`, contents]),
    ['../out/SKILL.md', skill('out')],
    ['out', { link: '../out' }],
  ]));
  const desk = await startDesk(t, { agent: { skills } });

  const { system } = await chat(desk, 'Hi', 'Hello.');

  const lines = Object.entries(described).map(([name, [, words]]) => `- ${name}: ${words}`);
  assert.deepEqual(system.match(/^- .*/gm), lines.sort());
  assert.equal(await callTool(desk, 'load_skill', { name: 'Named_otherwise' }), 'Go.');
  const warningOf = (name) => desk.gateway.log.find((line) => line.message?.includes(`/${name} `));
  await checkEach(unusable, ([, cause], name) => assert.match(warningOf(name).message, cause));
  assert.match(warningOf('out').message, /leaves the folder/);
  assert.match(warningOf('vast').message, /is cut/);
});

test('an agent whose only skill is unusable starts without skills', async (t) => {
  const desk = await startDesk(t, { agent: { skills: writeSkills(t, { 'a/SKILL.md': '# A' }) } });

  const { system, body } = await chat(desk, 'Hi', 'Hello.');

  assert.equal(system, INSTRUCTIONS);
  assert.deepEqual(body.tools.map((tool) => tool.function.name), ['lookup', 'cancel']);
});

test('a mistake in the key skills stops the start', async (t) => {
  const good = { 'a/SKILL.md': skill('a') };
  const upstream = { model: undefined, instructions: undefined, tools: undefined };
  const cases = {
    'no folder': [good, /skills: cannot open the folder/, { skills: 'absent' }],
    'no skills': [{ 'SKILL.md': skill('a') }, /must hold 1 to 500 folders/],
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
