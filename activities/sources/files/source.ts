import { setTimeout } from 'node:timers/promises';
import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import type { StoreType } from '../../../workflows/definition/connectors/stores.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { counted, sum } from '../../../workflows/definition/units.js';
import { mapConcurrently } from '../../concurrency.js';
import type { Context } from '../../context.js';
import type { PinnedFile } from '../../ledger/records.js';
import { CHUNK_BYTES } from '../../rows/text/chunks.js';
import { openStore } from '../../stores/index.js';
import type { Entry, Store } from '../../stores/store.js';
import type { Source } from '../source.js';
import { changedWhileLoading } from './bytes.js';
import { findFiles } from './find.js';
import type { Piece } from './format.js';
import { parquetFormat } from './parquet.js';
import { textFormat } from './text.js';

const FILES_IN_A_PART = 1000;

const sizeOf = ({ file, range }: Piece): number => (range ? range.end - range.start : file.size);

/** Small files share a part. */
function gather(pieces: readonly Piece[], partBytes: number, maxParts: number): Piece[][] {
  const maxPieces = Math.max(FILES_IN_A_PART, pieces.length / maxParts);
  const parts: Piece[][] = [];
  let [part, bytes]: [Piece[], number] = [[], 0];
  for (const piece of pieces) {
    if (part.push(piece) === 1) parts.push(part);
    bytes += sizeOf(piece);
    if (bytes >= partBytes || part.length >= maxPieces) [part, bytes] = [[], 0];
  }
  return parts;
}

function unlanded(
  store: Store,
  files: readonly Entry[],
  landed: readonly PinnedFile[],
  reloadChanged: boolean,
): Entry[] {
  const known = new Map(landed.map((file) => [file.url, file]));
  return files.filter(({ path, size, version }) => {
    const earlier = known.get(store.url(path));
    if (earlier?.size === size && earlier.version === version) return false;
    if (!earlier || reloadChanged) return true;
    throw new PermanentError(
      `${earlier.url} has changed since it was appended, so loading it could repeat rows. Overwrite instead, pass --again, or set reloadChanged: true if each version holds new rows.`,
    );
  });
}

function firstChanged(before: readonly Entry[], after: readonly Entry[]): Entry | undefined {
  const stamp = ({ path, size, version }: Entry): string => JSON.stringify([path, size, version]);
  const [was, is] = [new Set(before.map(stamp)), new Set(after.map(stamp))];
  return after.find((file) => !was.has(stamp(file))) ?? before.find((file) => !is.has(stamp(file)));
}

async function checkUnchanged(store: Store, pieces: readonly Piece[]): Promise<void> {
  await mapConcurrently([...new Map(pieces.map(({ file }) => [file.path, file])).values()], async (file) => {
    const now = await store.stat(file.path);
    if (now?.size === file.size && now.version === file.version) return;
    if (now) throw changedWhileLoading(store.url(file.path));
    const elsewhere = store.isLocal
      ? ', or this worker cannot see it: with workers on several machines, put the input on a shared store'
      : '';
    throw new PermanentError(`${store.url(file.path)} has gone since the load was planned${elsewhere}.`);
  });
}

export async function openFiles(
  options: SourceOptions<StoreType>,
  context: Context,
): Promise<Source<readonly Piece[]>> {
  const store = await openStore(options, context);
  const format =
    options.format === 'parquet' ? parquetFormat(store, options, context) : textFormat(store, options, context);
  const urlOf = async (path: string): Promise<string> => store.url(await store.resolve(path));
  const { waitFor, path: paths } = options;
  const others = paths.length > 1 ? ` and ${counted(paths.length - 1, 'other path')}` : '';

  return {
    description: (await urlOf(paths[0] ?? '')) + others,
    arrival: waitFor && {
      timeoutMs: waitFor.timeout,
      async missing() {
        const awaited = waitFor.marker === undefined ? paths : [waitFor.marker];
        const look = (): Promise<Entry[][]> => mapConcurrently(awaited, (path) => findFiles(store, path));
        const before = await look();
        const absent = awaited.find((_, index) => before[index]?.length === 0);
        if (absent !== undefined) return urlOf(absent);
        if (waitFor.marker !== undefined) return undefined;
        await setTimeout(waitFor.quiet, undefined, { signal: context.signal });
        const growing = firstChanged(before.flat(), (await look()).flat());
        return growing && `The end of ${store.url(growing.path)}`;
      },
    },
    async plan(request) {
      const marker = waitFor?.marker;
      const markers = marker === undefined || paths.includes(marker) ? [] : await findFiles(store, marker);
      const markerPaths = new Set(markers.map(({ path }) => path));
      const found = await mapConcurrently(paths, async (path) => {
        const matches = (await findFiles(store, path)).filter((file) => !markerPaths.has(file.path));
        if (matches.length > 0 || request.allowMissing) return matches;
        throw new PermanentError(
          `No file matches ${await urlOf(path)}. Check the path, wait for it with waitFor, or set allowEmpty: true.`,
        );
      });
      const distinct = [...new Map(found.flat().map((file) => [file.path, file])).values()];
      const files = unlanded(store, distinct, request.landedFiles, options.reloadChanged);
      if (files.length === 0 && distinct.length > 0) {
        return {
          kind: 'nothing',
          note: `${counted(distinct.length, 'file has', 'files have')} already been loaded. Pass --again to load once more.`,
        };
      }
      const columns = await format.columns(files, request);
      const partBytes = Math.max(CHUNK_BYTES, sum(files, ({ size }) => size) / request.maxParts);
      const pieces = await mapConcurrently(files, (file) => format.split(file, partBytes, columns), 2);
      return {
        kind: 'parts',
        columns,
        parts: gather(pieces.flat(), partBytes * 0.9, request.maxParts),
        input: {
          kind: 'files',
          files: files.map(({ path, size, version }) => ({ url: store.url(path), size, version })),
        },
      };
    },
    async *read(pieces, columns, rowContext) {
      await checkUnchanged(store, pieces);
      yield* format.read(pieces, columns, rowContext);
    },
    verify: (parts) => checkUnchanged(store, parts.flat()),
  };
}
