/** A DataX or Addax file as a job. */
import { InvalidJobError } from '../../jobs/problems.js';
import type { Options, Translation } from '../translation.js';
import { databaseReader, databaseWriter } from './databases.js';
import { dorisWriter } from './doris-writer.js';
import { ftpReader, ossReader, txtFileReader } from './file-readers.js';
import { hdfsWriter, ossWriter, streamWriter, txtFileWriter } from './file-writers.js';
import { identify } from './identity.js';
import { parseJson } from './json.js';
import type { Reader, Reading, Writer, Writing } from './plugin.js';
import { Section } from './section.js';
import { readRejects, readSpeed, readZone } from './settings.js';
import { streamReader } from './stream-reader.js';
import { taWriter } from './ta-writer.js';
import { TRANSFORMERS, transformSql } from './transformers.js';
import { asTemplates, fillVariables, type Variables } from './variables.js';

const READERS = new Map<string, Reader>([
  ['streamreader', streamReader],
  ['txtfilereader', txtFileReader],
  ['ftpreader', ftpReader],
  ['ossreader', ossReader],
  ['mysqlreader', databaseReader('mysql')],
  ['postgresqlreader', databaseReader('postgres')],
]);

const WRITERS = new Map<string, Writer>([
  ['streamwriter', streamWriter],
  ['txtfilewriter', txtFileWriter],
  ['osswriter', ossWriter],
  ['hdfswriter', hdfsWriter],
  ['mysqlwriter', databaseWriter('mysql')],
  ['postgresqlwriter', databaseWriter('postgres')],
  ['doriswriter', dorisWriter],
  ['ta-custom-table-writer', taWriter],
]);

const ALTERNATIVES: readonly (readonly [RegExp, string])[] = [
  [/^dx_groovy$/, 'Import the job without it, and add a sql or script transform.'],
  [/^dx_/, 'Import the job without it, and add a sql transform.'],
  [/^(hdfs|hive)reader$/, 'Write a Loadline job that reads from hdfs or hive.'],
  [/^(sftp|ftp)writer$/i, 'Import the job with txtfilewriter, and change its target to sftp.'],
  [/^kafkareader$/, 'Write a Loadline job that reads from kafka.'],
  [/^(selectdb|starrocks)writer$/, 'The nearest is doriswriter, which has not been tried on that server.'],
  [/^gbase\w*writer$/, 'Import the job with mysqlwriter, and change its target to gbase.'],
];

/** Why a plugin cannot run, if it cannot. */
function unsupported(plugin: Section, known: ReadonlyMap<string, unknown>): string[] {
  const name = plugin.text('name');
  if (name && known.has(plugin.settled('name', name))) return [];
  const [, alternative = `Choose from: ${[...known.keys()].join(', ')}.`] =
    ALTERNATIVES.find(([pattern]) => pattern.test(name ?? '')) ?? [];
  return [plugin.describe('name', `${name ? `${name} is not supported.` : 'This option is required.'} ${alternative}`)];
}

function refuseAny(problems: readonly string[]): void {
  if (problems.length > 0) throw new InvalidJobError(problems);
}

/** DataX gives each of several target tables the rows of one source table, in order. */
function loads(reading: Reading, { targets }: Writing, between: Options, writer: Section): Options {
  const [only] = targets;
  if (targets.length === 1) return { from: reading.from, ...between, to: only };
  const sources = reading.split?.() ?? [];
  if (sources.length !== targets.length)
    writer.refuse(
      'connection',
      `There are ${targets.length} tables to write, so the reader needs as many tables or queries.`,
    );
  const steps = targets.map((to, index) => [`table${index + 1}`, { from: sources[index], ...between, to }]);
  return { steps: Object.fromEntries(steps) };
}

export interface DataxOptions {
  readonly variables?: Variables | undefined;
  /** For `import`: variables that are not set become parameters. Otherwise they are refused. */
  readonly keepsVariables?: boolean | undefined;
}

export interface DataxTranslation extends Translation {
  /** Stands for the values of the variables, if the file uses any that are set. */
  readonly variant: string | undefined;
  readonly parameters: readonly string[];
}

export function translateDatax(
  text: string,
  file: string,
  { variables = {}, keepsVariables }: DataxOptions = {},
): DataxTranslation {
  const notes: string[] = [];
  const filled = fillVariables(text, variables);
  const root = new Section(
    { name: file, variables: keepsVariables ? undefined : variables, notes },
    parseJson(filled, file),
  );
  const job = root.section('job');
  const [content, surplus] = job.sections('content');
  if (!content) return job.refuse('content', 'This option is required.');
  if (surplus) surplus.refuse('', 'DataX runs only the first entry. Remove the others, or give each its own file.');
  const [reader, writer, transformers] = [
    content.section('reader'),
    content.section('writer'),
    content.sections('transformer'),
  ];
  refuseAny([
    ...unsupported(reader, READERS),
    ...transformers.flatMap((transformer) => unsupported(transformer, TRANSFORMERS)),
    ...unsupported(writer, WRITERS),
  ]);

  const setting = job.section('setting');
  setting.lacks('dryRun', 'Use loadline validate --connect instead.');
  const [read, write] = [
    READERS.get(reader.required('name')) as Reader,
    WRITERS.get(writer.required('name')) as Writer,
  ];
  const reading = read(reader.section('parameter'), readSpeed(root, setting));
  const written = writer.section('parameter');
  const writing = write(written);
  const sql = transformSql(transformers, reading, writing);
  const own = setting.section('loadline');
  const between = {
    transform: sql && [{ sql }],
    ...reading.load,
    rejects: readRejects(setting) ?? writing.load?.rejects,
    ...(own.has('allowEmpty') && { allowEmpty: own.flag('allowEmpty') }),
  };
  const { name, variant } = identify(text, root.json);
  const head = { name: own.text('name') ?? name, timezone: readZone(root) };
  const body = loads(reading, writing, between, written);
  refuseAny([content, own].flatMap((section) => section.unasked()));

  const parameters = new Set<string>();
  const onParameter = keepsVariables ? (parameter: string): unknown => parameters.add(parameter) : undefined;
  const options = asTemplates(body, { macros: write === taWriter, onParameter }) as Options;
  if (parameters.size > 0)
    notes.unshift(
      `Pass ${[...parameters].map((one) => `--param ${one}=…`).join(' ')} to each run, or set them under params.`,
    );
  return {
    job: { ...head, ...options },
    notes: [...new Set(notes)],
    variant: filled === text ? undefined : variant,
    parameters: [...parameters],
  };
}
