import { DateTime } from 'luxon';
import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { sum } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import { askForTimezone } from '../../rows/time-zone.js';
import type { PlanRequest, Source, SourcePlan } from '../source.js';
import { columnsOf } from './message-parser.js';
import { messageChunks } from './message-rows.js';
import { grouped, type Log, limited, type Position, rangesBetween, resumeAt, START_AFRESH, sizeOf } from './offsets.js';
import type { Batch, OffsetRange } from './record-batches.js';
import { EARLIEST, LATEST, Topic } from './topic.js';

const DEFAULT_INTERVAL_MS = 60_000;
const POLL_MS = { min: 200, max: 5000 };

type Options = SourceOptions<'kafka'>;

interface Part {
  readonly topicId: string;
  readonly ranges: readonly OffsetRange[];
}

async function openSameTopic(options: Options, context: Context, id: string | undefined): Promise<Topic> {
  const topic = await Topic.open(options, context, id !== undefined);
  if (id === undefined || id === topic.id) return topic;
  throw new PermanentError(
    `${topic.name} is not the topic that this step has been reading: it was made anew, or is in another cluster. ${START_AFRESH}`,
  );
}

async function startOf(topic: Topic, log: Log, start: string, context: Context): Promise<readonly number[]> {
  if (start === 'earliest' || start === 'latest') return log[start];
  const at = (zone: string): number => DateTime.fromISO(start, { zone }).toMillis();
  // A time with an offset is the same instant in every zone.
  if (context.lacksTimezone && at('UTC') !== at('UTC+1')) throw new PermanentError(askForTimezone('start'));
  const found = await topic.offsetsAt(Math.max(0, at(context.timezone)));
  return log.latest.map((end, partition) => {
    const offset = found[partition] ?? -1;
    return offset < 0 ? end : Math.min(offset, end);
  });
}

/** Whether the waiting messages would fill one of the target's batches. Their size is judged by the first few. */
async function fillsBatch(topic: Topic, waiting: readonly OffsetRange[], pace: PlanRequest['pace']): Promise<boolean> {
  if (sizeOf(waiting) >= (pace?.rows ?? Infinity)) return true;
  const sampled = waiting.find(({ from, to }) => to > from);
  if (!sampled || pace?.bytes === undefined) return false;
  for await (const { messages } of topic.read(sampled)) {
    if (messages.length === 0) continue;
    return (sum(messages, ({ start, end }) => end - start) / messages.length) * sizeOf(waiting) >= pace.bytes;
  }
  return false;
}

async function plan(options: Options, request: PlanRequest, context: Context): Promise<SourcePlan<Part>> {
  const position = request.position as Position | undefined;
  const topic = await openSameTopic(options, context, position?.topicId);
  // In this order, retention cannot put a partition's start past its end.
  const log = { topic: topic.name, earliest: await topic.offsetsAt(EARLIEST), latest: await topic.offsetsAt(LATEST) };
  const starts = position
    ? resumeAt(position.offsets, log, options.skipExpired)
    : await startOf(topic, log, options.start, context);
  const isEndless = options.until === 'never';
  const ownGoal = position?.goal?.run === context.run.id ? position.goal : undefined;
  const goal = isEndless ? undefined : (ownGoal ?? { run: context.run.id, offsets: log.latest });
  const waiting = rangesBetween(starts, goal?.offsets ?? log.latest);

  // A load with no messages still records a start that is new, or `latest` would mean something later at each look.
  const isRecorded = position !== undefined && starts.every((offset, at) => offset === (position.offsets[at] ?? 0));
  const interval = options.interval ?? request.pace?.intervalMs ?? DEFAULT_INTERVAL_MS;
  const idle = (note: string, waitMs: number): SourcePlan<Part> => ({
    kind: 'nothing',
    note,
    ...(isEndless && { pollAfterMs: Math.max(POLL_MS.min, Math.min(POLL_MS.max, waitMs)) }),
  });
  if (isRecorded && sizeOf(waiting) === 0) return idle('There are no new messages.', interval);
  const dueInMs = (position?.drainedAt ?? -Infinity) + interval - Date.now();
  const isEarly = isEndless && dueInMs > 0 && sizeOf(waiting) < options.messagesPerLoad;
  if (isEarly && !(await fillsBatch(topic, waiting, request.pace))) return idle('The batch is still filling.', dueInMs);

  const taken = limited(waiting, options.messagesPerLoad);
  const isDrained = sizeOf(taken) === sizeOf(waiting);
  const offsets = taken.map(({ to }) => to);
  const to: Position = { topicId: topic.id, offsets, drainedAt: isDrained ? Date.now() : undefined, goal };
  return {
    kind: 'parts',
    columns: columnsOf(options).map(({ metadata: _, ...column }) => column),
    parts: grouped(taken, Math.min(request.maxParts, request.parallelism)).map((ranges) => ({
      topicId: topic.id,
      ranges,
    })),
    input: { kind: 'cursor', from: position, to },
    hasMore: isEndless || !isDrained,
  };
}

export function openKafka(options: Options, context: Context): Source<Part> {
  async function* batches({ topicId, ranges }: Part): AsyncGenerator<Batch> {
    const topic = await openSameTopic(options, context, topicId);
    for (const range of ranges) yield* topic.read(range);
  }
  return {
    description: `kafka topic ${options.topic}`,
    // Brokers come and go, so they are no part of the name. The position holds the topic's id instead.
    cursor: `kafka ${options.topic}`,
    isStream: true,
    plan: (request) => plan(options, request, context),
    read: (part) => messageChunks(batches(part), options, context),
  };
}
