import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { HiveSession } from '../../activities/hive/session.js';
import { writeFiles } from '../support/folder.js';
import { JVM_ENV, JVM_FLAGS, java, siteXml } from './jvm.js';
import { freePort, scratchFolder, startServer } from './process.js';
import { cached, debianProgram, mavenJars, run } from './programs.js';

const VERSION = '4.0.1';

const RUN_SCHEMA = `
public class Schema {
  public static void main(String[] none) throws Exception {
    System.setProperty("derby.system.durability", "test");
    new org.apache.derby.jdbc.EmbeddedDriver();
    var statement = java.sql.DriverManager.getConnection("jdbc:derby:metastore;create=true").createStatement();
    for (String sql : java.nio.file.Files.readString(java.nio.file.Path.of("schema.sql")).split(";"))
      if (!sql.isBlank()) statement.execute(sql);
    statement.execute("CALL SYSCS_UTIL.SYSCS_CHECKPOINT_DATABASE()");
  }
}`;

const TRANSACTIONS = {
  'javax.jdo.option.ConnectionURL': 'jdbc:derby:metastore',
  'datanucleus.schema.autoCreateAll': false,
  'hive.support.concurrency': true,
  'hive.txn.manager': 'org.apache.hadoop.hive.ql.lockmgr.DbTxnManager',
};

const jars = () =>
  mavenJars(
    'hive',
    [
      ...['hive-service', 'hive-exec', 'hive-standalone-metastore-server'].map(
        (name) => `org.apache.hive:${name}:${VERSION}`,
      ),
      ...['hadoop-client', 'hadoop-hdfs'].map((name) => `org.apache.hadoop:${name}:3.3.6`),
    ],
    {
      exclude: [
        'org.pac4j:*',
        'org.apache.hbase:*',
        'org.apache.hive:hive-llap-server',
        'org.apache.hadoop:hadoop-client-api',
        'org.slf4j:slf4j-reload4j',
        'ch.qos.reload4j:*',
      ],
      disabledRepositories: [
        'repository-release',
        'shibboleth',
        'shib-release',
        'apache.snapshots',
        'apache.snapshots.https',
      ],
    },
  );

/** An empty metastore with the tables that transactions need. Only the script in Hive's own archive makes those. */
const fullMetastore = () =>
  cached(`hive-metastore-${VERSION}`, async (folder) => {
    const name = 'hive-standalone-metastore-server';
    const archive = `${name}-${VERSION}-bin.tar.gz`;
    const fetching = [`-Dartifact=org.apache.hive:${name}:${VERSION}:tar.gz:bin`, `-DoutputDirectory=${folder}`];
    await run(await debianProgram('mvn', 'maven'), ['-B', '-q', 'dependency:copy', ...fetching], { cwd: folder });
    const script = await run('tar', ['-xzOf', archive, '--wildcards', '*/hive-schema-4.0.0.derby.sql'], {
      cwd: folder,
    });
    await rm(join(folder, archive));
    await writeFiles(folder, { 'schema.sql': script.stdout.replace(/--.*/g, ''), 'Schema.java': RUN_SCHEMA });
    await run(await java(), ['-cp', join(await jars(), 'derby-10.14.2.0.jar'), 'Schema.java'], { cwd: folder });
  });

/** A real HiveServer2 with an embedded metastore, running MapReduce in its own process. `catalog` is a job's option. */
export async function startHive({ timezone = 'UTC', transactions = false } = {}) {
  const [lib, program, folder, port] = await Promise.all([jars(), java(), scratchFolder('hive'), freePort()]);
  const warehouse = join(folder, 'warehouse');
  if (transactions) await cp(join(await fullMetastore(), 'metastore'), join(folder, 'metastore'), { recursive: true });
  await writeFiles(folder, {
    'conf/hive-site.xml': siteXml({
      'hive.server2.thrift.bind.host': '127.0.0.1',
      'hive.server2.thrift.port': port,
      'hive.server2.webui.port': -1,
      'hive.server2.authentication': 'NONE',
      'hive.server2.enable.doAs': false,
      'hive.async.log.enabled': false,
      'hive.execution.engine': 'mr',
      'mapreduce.framework.name': 'local',
      'hive.exec.submit.local.task.via.child': false,
      'hive.exec.counters.pull.interval': 50,
      'hive.server2.tez.initialize.default.sessions': false,
      'hive.metastore.schema.verification': false,
      'javax.jdo.option.ConnectionURL': 'jdbc:derby:memory:metastore;create=true',
      'datanucleus.schema.autoCreateAll': true,
      'hive.notification.event.poll.interval': 0,
      'hive.scheduled.queries.executor.enabled': false,
      'hive.materializedview.rewriting': false,
      'hive.server2.materializedviews.registry.impl': 'DUMMY',
      'hive.stats.autogather': false,
      'hive.stats.column.autogather': false,
      'hive.metastore.warehouse.dir': warehouse,
      'hive.exec.scratchdir': join(folder, 'scratch'),
      'hive.exec.local.scratchdir': join(folder, 'local'),
      'hive.downloaded.resources.dir': join(folder, 'resources'),
      'hive.server2.logging.operation.enabled': false,
      'hadoop.tmp.dir': join(folder, 'tmp'),
      'mapreduce.jobtracker.staging.root.dir': join(folder, 'staging'),
      'hive.query.results.cache.directory': join(folder, 'results'),
      ...(transactions && TRANSACTIONS),
    }),
  });
  const classPath = [join(folder, 'conf'), join(lib, `hive-exec-${VERSION}.jar`), join(lib, '*')].join(':');
  const properties = [
    `-Dhive.log.dir=${folder}`,
    '-Dhive.log.level=WARN',
    `-Duser.timezone=${timezone}`,
    '-Dderby.system.durability=test',
  ];
  const server = await startServer(
    program,
    ['-Xmx1g', ...JVM_FLAGS, ...properties, '-cp', classPath, 'org.apache.hive.service.server.HiveServer2'],
    port,
    { cwd: folder, env: { ...JVM_ENV, TZ: timezone } },
  );
  const catalog = { host: '127.0.0.1', port, user: 'loader', password: 'hive-secret', database: 'default' };
  const cleanUps: (() => unknown)[] = [];
  async function stop() {
    // A session that will not close must not keep the server running.
    for (const cleanUp of cleanUps.reverse()) await Promise.allSettled([cleanUp()]);
    await server.stop();
    await rm(folder, { recursive: true, force: true });
  }
  const session = await HiveSession.open(catalog, {
    signal: new AbortController().signal,
    defer: (cleanUp) => cleanUps.push(cleanUp),
  }).catch(async (error) => {
    await stop();
    throw error;
  });
  return {
    catalog,
    /** Where Hive puts the tables that it makes itself. */
    warehouse,
    /** Runs one statement, always in the same session. Each value is its exact text, or null. */
    sql: (statement: string) => session.query(statement),
    stop,
  };
}

export type Hive = Awaited<ReturnType<typeof startHive>>;
