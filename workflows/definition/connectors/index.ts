/** Every system that Loadline talks to. A new connector adds its schemas here and its code to `activities/`. */
import { z } from 'zod';
import { fileReading } from './file-reading.js';
import { fileWriting } from './file-writing.js';
import { gbaseServer, gbaseTarget } from './gbase.js';
import { generateSource } from './generate.js';
import { hiveServer, hiveSource, hiveTarget, taServer, taSource, taTarget } from './hive.js';
import { kafkaSource } from './kafka.js';
import { paloServer, paloTarget } from './palo.js';
import { mysqlServer, mysqlSource, mysqlTarget, postgresServer, postgresSource, postgresTarget } from './relational.js';
import { stdoutTarget } from './stdout.js';
import { onEachStore } from './stores.js';

export { storeLocation } from './stores.js';

export const source = z.discriminatedUnion('type', [
  ...onEachStore(fileReading),
  mysqlSource,
  postgresSource,
  hiveSource,
  taSource,
  kafkaSource,
  generateSource,
]);

export const target = z.discriminatedUnion('type', [
  taTarget,
  hiveTarget,
  paloTarget,
  ...onEachStore(fileWriting),
  mysqlTarget,
  postgresTarget,
  gbaseTarget,
  stdoutTarget,
]);

/** Where a `sql` step can run. */
export const server = z.discriminatedUnion('type', [
  paloServer,
  mysqlServer,
  postgresServer,
  gbaseServer,
  hiveServer,
  taServer,
]);

export type SourceOptions<Type = string> = Extract<z.output<typeof source>, { type: Type }>;
export type TargetOptions<Type = string> = Extract<z.output<typeof target>, { type: Type }>;
export type ServerOptions<Type = string> = Extract<z.output<typeof server>, { type: Type }>;
