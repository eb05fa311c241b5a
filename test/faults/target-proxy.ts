import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** Stands between the workers and a target's ports, and can refuse, delay or cut what passes. */
export class TargetProxy {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #isDown = false;
  #delayMs = 0;
  #repliesUntilLoss = Infinity;
  repliesLost = 0;
  /** Each stretch of bytes from the target counts as one. */
  replies = 0;

  get isInUse() {
    return this.#servers.length > 0;
  }

  route = async (port: number) => {
    const server = createServer({ noDelay: true }, (client) => this.#relay(client, port)).listen(0, '127.0.0.1');
    this.#servers.push(server);
    await once(server, 'listening');
    return (server.address() as AddressInfo).port;
  };

  async downFor(milliseconds: number) {
    this.#isDown = true;
    for (const socket of this.#sockets) socket.destroy();
    await sleep(milliseconds);
    this.#isDown = false;
  }

  async slowFor(milliseconds: number, delayMs: number) {
    this.#delayMs = delayMs;
    await sleep(milliseconds);
    this.#delayMs = 0;
  }

  /** Lets `passed` replies through. The target then acts on the next request, but its answer is cut off. */
  loseReply(passed: number) {
    this.#repliesUntilLoss = passed;
  }

  close() {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #relay(client: Socket, port: number) {
    if (this.#isDown) return client.resetAndDestroy();
    const target = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const socket of [client, target]) {
      this.#sockets.add(socket);
      socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
    }
    client.on('close', () => target.end()).pipe(target);
    try {
      for await (const bytes of target) {
        this.replies++;
        if (this.#repliesUntilLoss-- === 0) {
          this.repliesLost++;
          return client.resetAndDestroy();
        }
        if (this.#delayMs > 0) await sleep(this.#delayMs);
        client.write(bytes);
      }
      return client.end();
    } catch {
      return client.destroy();
    }
  }
}
