import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * Stands in for `check_appid` of TA's receiver. Only the answer for a known appid is documented; the one for an unknown
 * appid is that of the receiver's other endpoints. It stops when the test ends.
 */
export async function startReceiver(appids: string[]) {
  const receiver = { url: '', status: 200 };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', receiver.url);
    if (pathname !== '/check_appid') return void response.writeHead(404).end('Not found');
    const code = appids.includes(searchParams.get('appid') ?? '') ? 0 : -2;
    response.writeHead(receiver.status).end(JSON.stringify({ code }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return receiver;
}
