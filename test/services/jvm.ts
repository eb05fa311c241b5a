import { debianProgram } from './programs.js';

export const java = () => debianProgram('javac', 'default-jdk-headless').then((javac) => javac.replace(/c$/, ''));

/** A short-lived server gains nothing from the optimising compiler or a parallel collector. */
export const JVM_FLAGS = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-Dfile.encoding=UTF-8',
  '-Djava.net.preferIPv4Stack=true',
  ...['net', 'lang', 'util', 'nio', 'io', 'util.concurrent', 'util.concurrent.atomic', 'util.regex'].map(
    (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
  ),
];

/** File names are UTF-8 to a JVM only in such a locale. */
export const JVM_ENV = { ...process.env, LC_ALL: 'C.UTF-8' };

/** Hadoop's settings file. */
export const siteXml = (settings: Record<string, string | number | boolean>) =>
  `<configuration>${Object.entries(settings)
    .map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`)
    .join('\n')}</configuration>`;
