/** A proxy before a real S3 server that refuses what OSS is documented to refuse. It has never been compared with OSS. */
import dns from 'node:dns';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { vi } from 'vitest';
import { type S3Service, VIRTUAL_DOMAIN } from '../services/s3.js';

type Refusal = [status: number, code: string];

/** Stands for a mainland public endpoint, as an account opened since March 2025 finds it. */
export const CLOSED_ENDPOINT = `public.${VIRTUAL_DOMAIN}`;

function refusalOf(
  { method, headers }: IncomingMessage,
  query: URLSearchParams,
  completed: Set<string>,
  pathStyle: boolean,
): Refusal | undefined {
  if (headers.host?.includes(CLOSED_ENDPOINT)) return [400, 'PublicEndpointForbidden'];
  if (!pathStyle && !headers.host?.includes(`.${VIRTUAL_DOMAIN}`)) return [403, 'SecondLevelDomainForbidden'];
  if (headers['content-encoding']?.includes('aws-chunked')) return [400, 'InvalidArgument'];
  if (method === 'PUT' && (headers['if-none-match'] || headers['if-match'])) return [400, 'NotImplemented'];
  if (query.has('delete') && !headers['content-md5']) return [400, 'MissingArgument'];
  if (method === 'GET' && (query.has('uploads') || query.has('versioning'))) return [501, 'NotImplemented'];
  return completed.has(query.get('uploadId') ?? '') ? [404, 'NoSuchUpload'] : undefined;
}

/** Makes the virtual domain lead to loopback, in this process, and fails any other name. */
function resolveVirtualHosts() {
  const { lookup } = dns;
  const answer = (host: string, ...rest: unknown[]) => {
    if (host !== '127.0.0.1' && !host.endsWith(VIRTUAL_DOMAIN)) throw new Error(`A test looked up ${host}.`);
    Reflect.apply(lookup, dns, ['127.0.0.1', ...rest]);
  };
  return vi.spyOn(dns, 'lookup').mockImplementation(answer as never);
}

/** `pathStyle`, which OSS refuses, is for other processes, where the virtual domain leads nowhere. */
export async function startOssProxy(s3: S3Service, pathStyle = false) {
  const completed = new Set<string>();
  const state = {
    refused: [] as string[],
    requests: [] as IncomingMessage[],
    /** Sees each request first, and may answer it with an error. */
    intercept: undefined as ((incoming: IncomingMessage) => Refusal | undefined) | undefined,
    /** A request that this picks is never answered. */
    stalls: undefined as ((incoming: IncomingMessage) => boolean) | undefined,
    /** Each download breaks after this many bytes. */
    cutAfter: Infinity,
  };
  const server = createServer((incoming, outgoing) => {
    const { method, url: path = '', headers } = incoming;
    const query = new URLSearchParams(path.split('?')[1]);
    state.requests.push(incoming);
    if (state.stalls?.(incoming)) return;
    const refusal = state.intercept?.(incoming) ?? refusalOf(incoming, query, completed, pathStyle);
    if (refusal) {
      const [status, code] = refusal;
      state.refused.push(code);
      incoming.resume();
      outgoing.writeHead(status, {
        'x-amz-request-id': 'R1',
        ...(code === 'PublicEndpointForbidden' && { 'x-oss-ec': '0048-00000401' }),
      });
      outgoing.end(`<Error><Code>${code}</Code><Message>Refused.</Message></Error>`);
      return;
    }
    const forwarded = request({ host: '127.0.0.1', port: s3.port, method, path, headers }, async (reply) => {
      if (method === 'POST' && reply.statusCode === 200) completed.add(query.get('uploadId') ?? 'none');
      outgoing.writeHead(reply.statusCode ?? 502, reply.headers);
      if (method !== 'GET' || Number(reply.headers['content-length'] ?? 0) <= state.cutAfter)
        return reply.pipe(outgoing);
      outgoing.write(Buffer.concat(await reply.toArray()).subarray(0, state.cutAfter), () => outgoing.socket?.end());
    });
    forwarded.on('error', () => outgoing.destroy());
    incoming.on('error', () => forwarded.destroy()).pipe(forwarded);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const lookup = resolveVirtualHosts();
  const endpoint = `http://${pathStyle ? '127.0.0.1' : VIRTUAL_DOMAIN}:${(server.address() as AddressInfo).port}`;
  return Object.assign(state, {
    options: { ...s3.options, endpoint, pathStyle },
    stop() {
      lookup.mockRestore();
      server.close().closeAllConnections();
    },
  });
}
