import type { Context } from '../../context.js';
import { digest } from '../../digest.js';
import type { Batch, Delivery, Sink } from '../sink.js';
import { Append, mayHaveAppended } from './append.js';
import { filteredCounts, total } from './filtered-rows.js';
import { Frontend, type PaloOptions } from './frontend.js';
import { Nodes, type Route } from './nodes.js';
import { awaitNote, closeUnless } from './notes.js';
import { Overwrite, sendHidden } from './overwrite.js';
import { partitionValues } from './partition-value.js';
import { ensurePartition, listPartitions, partitionToReplace } from './partitions.js';
import { shapeFor } from './shape.js';
import { mayHaveRunBefore, runStatements } from './statements.js';
import { StreamLoad } from './stream-load.js';
import { type PaloTable, readTable } from './table.js';

/** For an overwrite, the hidden partition's id. For an append, a digest of the table's versions before it began. */
type Area = string;

const AREA_NOTE = 'area';

type Send = (batch: Batch) => Promise<void>;

/** One spelling for the ways to write a day or a month, so that their loads share receipts. */
const canonical = (value: string): string => (/^\d{4}([-/]\d\d){1,2}$/.test(value) ? value.replace(/\D/g, '') : value);

export async function openPalo(options: PaloOptions, context: Context): Promise<Sink<PaloTable, Area | null>> {
  const { database, table, before, after = [], batch: limits } = options;
  const frontend = new Frontend(options, context);
  const overwrite = options.mode === 'overwrite' ? new Overwrite(frontend, options, context) : undefined;
  const partition = Object.entries(options.partition ?? {});
  const spelled = partition.map(([column, value]) => `${column}=${value}`).join(', ');

  const route = async (): Promise<Route> =>
    options.leaderNodes && !options.computeNodes
      ? { nodes: options.leaderNodes, viaLeaders: true }
      : { nodes: options.computeNodes ?? (await frontend.computeNodes()), viaLeaders: false };

  const versions = async (): Promise<string> =>
    digest((await listPartitions(frontend, table)).map(({ id, version }) => `${id}:${version}`).sort());

  async function openArea({ id, table: facts }: Delivery<PaloTable>): Promise<Area> {
    const values = partitionValues(facts, options);
    if (values.length > 0) await ensurePartition(frontend, table, values);
    return overwrite ? overwrite.open(id, values) : versions();
  }

  /** `before` is visible, so it cannot run in `begin`. It may make or alter partitions, so the area has to follow it. */
  async function runBeforeAndOpen(delivery: Delivery<PaloTable>): Promise<Area> {
    const { journal } = delivery;
    const noted = await journal.get<Area>(AREA_NOTE);
    if (noted) return noted;
    await delivery.expose();
    await runStatements('before', before ?? [], frontend, journal, context);
    const area = await openArea(delivery);
    await context.fence();
    await journal.put(AREA_NOTE, area);
    return area;
  }

  async function openSender(delivery: Delivery<PaloTable>, begun: Area | null, first: Batch): Promise<Send> {
    const nodes = await Nodes.open(await route(), options, context);
    const area =
      begun ??
      (await (first.index === 0
        ? runBeforeAndOpen(delivery)
        : awaitNote(delivery.journal, AREA_NOTE, options.timeouts.request, context.signal)));
    const load = new StreamLoad(nodes, delivery, overwrite?.destination(delivery.id) ?? { table }, options, context);
    if (overwrite) return (batch) => sendHidden(load, delivery, area, batch, context.signal);
    const isUntouched = async (): Promise<boolean> => (await versions()) === area;
    const append = new Append(load, delivery, isUntouched, options.timeouts.request, context);
    return (batch) => append.send(batch);
  }
  let sender: Promise<Send> | undefined;

  return {
    target: {
      lock: `palo://${options.cluster ?? `${options.host.toLowerCase()}:${options.port}`}/${database}/${table}`,
      scope: partition
        .map(([column, value]) => `${column.toLowerCase()}=${canonical(value)}`)
        .sort()
        .join('/'),
      description: `palo://${options.host}:${options.port}/${database}/${table}${spelled && ` (${spelled})`}`,
      name: table,
      partition: partition.map(([, value]) => value).join('/') || undefined,
    },
    parallelism: limits.inFlight,
    pace: { rows: limits.rows, bytes: limits.bytes, intervalMs: limits.interval },
    async validate() {
      const facts = await readTable(frontend, options);
      const values = partitionValues(facts, options);
      if (overwrite && values.length > 0 && !before) await partitionToReplace(frontend, table, values);
      await route();
      return facts;
    },
    shape: (facts, input) => shapeFor(facts, input, options),
    begin: async (delivery) => (before ? null : openArea(delivery)),
    async sendBatch(delivery, begun, batch) {
      sender ??= openSender(delivery, begun, batch);
      await (await sender)(batch);
    },
    async commit(delivery, begun) {
      const { id, table: facts, journal, batches, rows } = delivery;
      const area = begun ?? (await runBeforeAndOpen(delivery));
      const filtered = await filteredCounts(journal);
      const written = rows - total(filtered);
      const withRows = batches.filter((batch) => batch.rows > (filtered.get(batch.index) ?? 0));
      await overwrite?.publish(id, area, partitionValues(facts, options), {
        rows: written,
        loads: { least: withRows.length, most: batches.length },
        mergesRows: facts.mergesRows,
      });
      await runStatements('after', after, frontend, journal, context);
      return { written, rejected: total(filtered) };
    },
    async abort({ id, journal }, begun) {
      const mayHaveChanged = async (): Promise<boolean> =>
        (await mayHaveRunBefore(journal)) || (!overwrite && (await mayHaveAppended(journal)));
      if (!(await closeUnless(journal, mayHaveChanged))) return false;
      if (!overwrite) return true;
      // Once the hidden area is gone, no attempt can still swap it in.
      await overwrite.drop(id);
      const area = begun ?? (await journal.get<Area>(AREA_NOTE));
      return !(area && (await overwrite.isPublished(area)));
    },
    sweep: async ({ id }) => overwrite?.drop(id),
  };
}
