/** Stands between workers and Temporal. It sees each activity start and end, so a fault can strike at an exact step. */
import { once } from 'node:events';
import {
  type ClientHttp2Session,
  connect,
  constants,
  createServer,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import proto from '@temporalio/proto';

const api = proto.temporal.api.workflowservice.v1;
const UNAVAILABLE = { 'grpc-status': '14' };

export interface Moment {
  /** The activity's name without its target type, such as `commit`. */
  step: string;
  /** At `start` the worker is about to get the task; at `end` it has done the work, and Temporal has not heard. */
  edge: 'start' | 'end';
  pid: number;
  workflowId: string;
}

const message = (frame: Buffer) => (frame[0] ? gunzipSync(frame.subarray(5)) : frame.subarray(5));
const pidOf = (identity: string) => Number(/(\d+)@/.exec(identity)?.[1]);

export class TemporalProxy {
  port = 0;
  /** The message waits for the answer, and is dropped if that is `drop`. */
  onMoment: (moment: Moment) => Promise<unknown> | unknown = () => {};
  readonly #tasks = new Map<string, Omit<Moment, 'edge'>>();
  readonly #polls = new Map<ServerHttp2Stream, number>();
  readonly #server = createServer();
  #upstream: ClientHttp2Session | undefined;

  constructor(private readonly serverPort: number) {}

  async open() {
    this.#server
      .on('stream', (stream, headers) => void this.#relay(stream, headers).catch(() => refuse(stream)))
      .listen(0, '127.0.0.1');
    await once(this.#server, 'listening');
    this.port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  isPolling(pid: number) {
    return [...this.#polls.values()].includes(pid);
  }

  /** A frozen worker's open polls would each swallow a task and make it time out. That is slow, and proves nothing more. */
  dropPolls(pid: number) {
    for (const [stream, poller] of this.#polls) if (poller === pid) refuse(stream);
  }

  close() {
    this.#server.close();
    this.#upstream?.destroy();
  }

  async #relay(stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
    stream.on('error', () => {});
    const method = String(headers[':path']).split('/').at(-1);
    const parts: Buffer[] = [];
    await once(
      stream.on('data', (part: Buffer) => parts.push(part)),
      'end',
    );
    const body = Buffer.concat(parts);
    const pollType = {
      PollActivityTaskQueue: api.PollActivityTaskQueueRequest,
      PollWorkflowTaskQueue: api.PollWorkflowTaskQueueRequest,
    }[method ?? ''];
    const pid = pollType ? pidOf(pollType.decode(message(body)).identity) : 0;
    if (pollType)
      this.#polls.set(
        stream.on('close', () => this.#polls.delete(stream)),
        pid,
      );
    if (method === 'RespondActivityTaskCompleted') {
      const task = this.#tasks.get(String(api.RespondActivityTaskCompletedRequest.decode(message(body)).taskToken));
      if (task && (await this.onMoment({ ...task, edge: 'end' })) === 'drop') return refuse(stream);
    }

    if (!this.#upstream || this.#upstream.closed || this.#upstream.destroyed) {
      this.#upstream = connect(`http://127.0.0.1:${this.serverPort}`).on('error', () => {});
    }
    const request = this.#upstream.request(headers).end(body);
    stream.on('close', () => request.close(constants.NGHTTP2_CANCEL));
    let [head, trailers]: IncomingHttpHeaders[] = [];
    request.on('response', (received) => (head = received)).on('trailers', (received) => (trailers = received));
    const reply = await buffer(request);
    if (method === 'PollActivityTaskQueue' && reply.length > 5) {
      const { taskToken, activityType, workflowExecution } = api.PollActivityTaskQueueResponse.decode(message(reply));
      const task = {
        step: activityType?.name?.split('.').at(-1) ?? '',
        pid,
        workflowId: workflowExecution?.workflowId ?? '',
      };
      this.#polls.delete(stream);
      this.#tasks.set(String(taskToken), task);
      if (task.step) await this.onMoment({ ...task, edge: 'start' });
    }
    if (!head || (!trailers && !head['grpc-status'])) return refuse(stream);
    stream.respond(head, { waitForTrailers: Boolean(trailers), endStream: !trailers });
    if (trailers) stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(reply);
  }
}

function refuse(stream: ServerHttp2Stream) {
  if (stream.destroyed || stream.headersSent) return;
  stream.respond({ ':status': 200, 'content-type': 'application/grpc', ...UNAVAILABLE }, { endStream: true });
}
