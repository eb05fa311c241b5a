/** A stand-in for an Apache Doris cluster, on loopback: a leader's SQL and HTTP ports, and compute nodes. */
import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { Cluster, type ClusterOptions } from './cluster.js';
import { computeNode, errorLogStore } from './compute-node.js';
import { leaderNode } from './leader-node.js';
import { mysqlPort } from './mysql-port.js';
import { execute } from './sql.js';

async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

export async function startDoris({ computeNodes = 2, ...settings }: ClusterOptions & { computeNodes?: number } = {}) {
  const cluster = new Cluster(settings);
  const [sql, leader] = await Promise.all([listen(mysqlPort(cluster)), listen(leaderNode(cluster))]);
  const nodes = await Promise.all(Array.from({ length: computeNodes }, () => listen(computeNode(cluster))));
  cluster.backends = nodes.map(({ port }) => ({ port, alive: true }));
  const { user, password, database } = cluster.settings;
  const servers = [sql, leader, ...nodes];
  return {
    /** Its state, with the queues of faults. */
    cluster,
    /** Those of a job's connection. */
    options: { type: 'palo', host: '127.0.0.1', port: sql.port, user, password, database },
    leader,
    nodes,
    async moveErrorLogs() {
      const store = await listen(errorLogStore(cluster));
      servers.push(store);
      cluster.errorLogPort = store.port;
      return store;
    },
    /** As root. Every value comes back as text or null. */
    async sql(statement: string) {
      const { columns = [], rows = [] } = execute(cluster, statement, 'root') ?? {};
      return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
    },
    stop() {
      for (const server of servers) server.stop();
    },
  };
}
