import { join } from 'node:path';
import { checkOnLoopback, loopbackEnv } from './loopback.js';
import { startServer } from './process.js';
import { condaPackages, debianProgram } from './programs.js';

export const java = () => debianProgram('javac', 'default-jdk-headless').then((javac) => javac.replace(/c$/, ''));

/** What a key store may hold. Java refuses Hadoop's own class unless it is named. */
const KEY_CLASSES = [
  'java.lang.Enum',
  'java.security.KeyRep',
  'java.security.KeyRep$Type',
  'javax.crypto.spec.SecretKeySpec',
  'org.apache.hadoop.crypto.key.JavaKeyStoreProvider$KeyMetadata',
  '!*',
];

/** A short-lived server gains nothing from the optimising compiler or a parallel collector. */
const COMMON_FLAGS = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-Dfile.encoding=UTF-8',
  '-Djava.net.preferIPv4Stack=true',
  `-Djceks.key.serialFilter=${KEY_CLASSES.join(';')}`,
];

export const JVM_FLAGS = [
  ...COMMON_FLAGS,
  ...['net', 'lang', 'util', 'nio', 'io', 'util.concurrent', 'util.concurrent.atomic', 'util.regex'].map(
    (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
  ),
];

/** File names are UTF-8 to a JVM only in such a locale. */
const JVM_ENV = { ...process.env, LC_ALL: 'C.UTF-8' };

export const currentJvm = async () => ({ program: await java(), flags: JVM_FLAGS, env: JVM_ENV });

/** For the old releases of Hive and Hadoop, which need Java 8 and would listen on every interface. */
export async function oldJvm() {
  const prefix = await condaPackages('openjdk=8');
  if (!prefix) throw new Error('The tests need Java 8, and conda-forge has none for this processor.');
  return { program: join(prefix, 'bin/java'), flags: COMMON_FLAGS, env: { ...JVM_ENV, ...(await loopbackEnv()) } };
}

type Jvm = Awaited<ReturnType<typeof currentJvm>>;

/** Starts a server and waits for `ready`, by when it has opened all its ports. It is stopped unless they are on loopback. */
export async function startJvm(
  { program, flags, env }: Jvm,
  args: string[],
  { port, cwd, ready }: { port: number; cwd: string; ready?: (output: () => string) => Promise<unknown> },
) {
  const server = await startServer(program, [...flags, ...args], port, { cwd, env });
  try {
    await ready?.(server.output);
    await checkOnLoopback(server.pid);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

/** Hadoop's settings file. */
export const siteXml = (settings: Record<string, string | number | boolean>) =>
  `<configuration>${Object.entries(settings)
    .map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`)
    .join('\n')}</configuration>`;
