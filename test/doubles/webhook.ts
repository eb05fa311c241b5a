import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Stands in for any small HTTP service: it records each request and answers as `reply` says. */
export async function startWebhook(
  reply: (url: URL) => { status?: number; body: string } = () => ({ body: 'ok' }),
  whenDone = onTestFinished,
) {
  const requests: { url: URL; headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url ?? '', 'http://127.0.0.1');
    requests.push({ url, headers: request.headers, body: await text(request) });
    const { status = 200, body } = reply(url);
    response.writeHead(status).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenDone(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
