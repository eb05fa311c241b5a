import { mavenJars } from './programs.js';

const EXCLUDED = ['org.pac4j:*', 'org.apache.hbase:*', 'org.apache.hive:hive-llap-server'];
const EXCLUDED_BEFORE_4 = [
  'org.pentaho:*',
  'org.glassfish:javax.el',
  'jdk.tools:*',
  'org.apache.hadoop:hadoop-yarn-server-resourcemanager',
];
const REPOSITORIES = ['repository-release', 'shibboleth', 'shib-release', 'apache.snapshots', 'apache.snapshots.https'];

/** Each release of Hive, with the Hadoop that it was built for. */
const RELEASES = {
  '2.3.9': { hadoop: '2.7.7', modules: [], exclude: EXCLUDED_BEFORE_4 },
  '3.1.3': { hadoop: '3.1.0', modules: [], exclude: EXCLUDED_BEFORE_4 },
  '4.0.1': {
    hadoop: '3.3.6',
    modules: ['hive-standalone-metastore-server'],
    exclude: ['org.apache.hadoop:hadoop-client-api', 'org.slf4j:slf4j-reload4j', 'ch.qos.reload4j:*'],
  },
};

export type HiveVersion = keyof typeof RELEASES;

export function hiveJars(version: HiveVersion) {
  const { hadoop, modules, exclude } = RELEASES[version];
  return mavenJars(
    'hive',
    [
      ...['hive-service', 'hive-exec', ...modules].map((name) => `org.apache.hive:${name}:${version}`),
      ...['hadoop-client', 'hadoop-hdfs'].map((name) => `org.apache.hadoop:${name}:${hadoop}`),
    ],
    { exclude: [...EXCLUDED, ...exclude], disabledRepositories: REPOSITORIES },
  );
}
