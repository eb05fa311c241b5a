import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeFiles } from '../support/folder.js';
import { JVM_ENV, JVM_FLAGS, java, siteXml } from './jvm.js';
import { freePort, scratchFolder, startServer, until } from './process.js';
import { mavenJars } from './programs.js';

const CLUSTER = `
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

public class Cluster {
  public static void main(String[] none) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(new HdfsConfiguration());
    NameNode nameNode = NameNode.createNameNode(none, new HdfsConfiguration());
    DataNode.createDataNode(none, new HdfsConfiguration());
    while (nameNode.getNamesystem().getNumLiveDataNodes() == 0 || nameNode.isInSafeMode()) Thread.sleep(50);
    System.out.println("The cluster is up.");
    nameNode.join();
  }
}`;

/** A real name node and data node in one JVM. `options` are those of a job's connection; `uri` is what Hive calls it. */
export async function startHdfs() {
  const artifacts = ['hadoop-hdfs', 'hadoop-hdfs-client', 'hadoop-common'].map(
    (name) => `org.apache.hadoop:${name}:3.4.2`,
  );
  const [lib, program, folder] = await Promise.all([mavenJars('hdfs', artifacts), java(), scratchFolder('hdfs')]);
  const [rpcPort, port] = await Promise.all([freePort(), freePort()]);
  const uri = `hdfs://127.0.0.1:${rpcPort}`;
  await writeFiles(folder, {
    'Cluster.java': CLUSTER,
    ...Object.fromEntries(['hdfs', 'datanode', 'static'].map((name) => [`conf/webapps/${name}/.keep`, ''])),
    'conf/core-site.xml': siteXml({
      'fs.defaultFS': uri,
      'hadoop.tmp.dir': join(folder, 'data'),
      'hadoop.user.group.static.mapping.overrides': 'loader=supergroup;stranger=strangers',
    }),
    'conf/hdfs-site.xml': siteXml({
      'dfs.replication': 1,
      'dfs.ls.limit': 100,
      'dfs.namenode.http-address': `127.0.0.1:${port}`,
      'dfs.datanode.hostname': '127.0.0.1',
      'dfs.datanode.address': '127.0.0.1:0',
      'dfs.datanode.http.address': '127.0.0.1:0',
      'dfs.datanode.ipc.address': '127.0.0.1:0',
      'dfs.namenode.redundancy.considerLoad': false,
      'dfs.blocksize': 2 ** 22,
    }),
  });
  const classPath = [join(folder, 'conf'), join(lib, '*')].join(':');
  const server = await startServer(program, ['-Xmx512m', ...JVM_FLAGS, '-cp', classPath, 'Cluster.java'], port, {
    cwd: folder,
    env: JVM_ENV,
  });
  await until('the data node to join', () => server.output().includes('The cluster is up.'));
  const get = (path: string, op: string) =>
    fetch(`http://127.0.0.1:${port}/webhdfs/v1${path}?op=${op}&user.name=loader`);
  return {
    options: { type: 'hdfs' as const, url: `http://127.0.0.1:${port}`, user: 'loader' },
    port,
    uri,
    async text(path: string) {
      const reply = await get(path, 'OPEN');
      const body = await reply.text();
      if (!reply.ok) throw new Error(body);
      return body;
    },
    async names(folder: string) {
      const reply = (await (await get(folder, 'LISTSTATUS')).json()) as {
        FileStatuses?: { FileStatus: { pathSuffix: string }[] };
      };
      return reply.FileStatuses?.FileStatus.map(({ pathSuffix }) => pathSuffix) ?? [];
    },
    async stop() {
      await server.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

export type Hdfs = Awaited<ReturnType<typeof startHdfs>>;
