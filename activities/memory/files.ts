/** A file is its name and its content. */
import { mapConcurrently } from '../concurrency.js';
import type { PinnedFile, Receipt } from '../ledger/records.js';
import { parentOf } from '../stores/store.js';
import { datesIn } from './dates.js';
import { pathOf } from './identity.js';

const FILES_READ_AT_ONCE = 4;
/** Past this many pairs of names, hashing the files is likely to be quicker than ruling out each move. */
const MAX_COMPARISONS = 100_000;

/** How memory finds out more about a source's files. */
export type FileProbe =
  | {
      readonly kind: 'files';
      /** A hash of what the file holds once it is decompressed. */
      contentOf(file: PinnedFile): Promise<string>;
      /** True also of an address on another store. */
      exists(url: string): Promise<boolean>;
      /** A file that has changed is a new one. */
      readonly reloadsChanged: boolean;
    }
  /** The files of a table's partitions, which keep their names until an overwrite replaces them all. */
  | { readonly kind: 'table' };

export type Verdict =
  | { readonly kind: 'new'; readonly file: PinnedFile }
  /** `isAlias` says that the name or the time is not the one in the receipt. */
  | { readonly kind: 'landed'; readonly file: PinnedFile; readonly receipt: Receipt; readonly isAlias: boolean }
  /** Another of the files that were found has the same name and content. */
  | { readonly kind: 'copy'; readonly file: PinnedFile }
  | { readonly kind: 'changed'; readonly file: PinnedFile };

interface Landed {
  readonly file: PinnedFile;
  readonly receipt: Receipt;
}

const uncompressed = (url: string): string => url.replace(/\.gz(ip)?$/i, '');

const isCompressed = ({ url }: PinnedFile): boolean => uncompressed(url) !== url;

/** The same under any spelling of the server, compressed or not. */
export const nameOf = ({ url }: PinnedFile): string => uncompressed(pathOf(url));

const stampOf = ({ url, size, version }: PinnedFile): string => `${size} ${version} ${url}`;

export const filesOf = ({ input }: Receipt): readonly PinnedFile[] =>
  input.kind === 'files' ? [...input.files, ...(input.aliases ?? [])] : [];

function indexBy(landed: readonly Landed[], keyOf: (file: PinnedFile) => string): Map<string, Landed[]> {
  const index = new Map<string, Landed[]>();
  for (const one of landed) {
    const group = index.get(keyOf(one.file));
    if (group) group.push(one);
    else index.set(keyOf(one.file), [one]);
  }
  return index;
}

/** Format 1 kept no hash. Moving a file keeps its size and its time. */
const contentKey = ({ content, size, version }: PinnedFile): string => content ?? `${size} ${version}`;

const numbersIn = (name: string): string[] => name.match(/\d+/g) ?? [];

/**
 * Whether a file with the content of one that is gone is the next delivery, and not that one moved: `0302/a.csv` after
 * `0301/a.csv`, or `batch_18.csv` written after `batch_17.csv`. Moving into a dated archive only adds to a name.
 */
function isNextDelivery(file: PinnedFile, earlier: PinnedFile): boolean {
  const isRenumbered = (find: (name: string) => string[]): boolean => {
    const [was, is] = [find(nameOf(earlier)), find(nameOf(file))];
    return was.some((number) => !is.includes(number)) && is.some((number) => !was.includes(number));
  };
  return isRenumbered(datesIn) || (file.version !== earlier.version && isRenumbered(numbersIn));
}

/** Those of `unknown` that only their content can tell from a landed file, or from another that was found. */
function inDoubt(
  unknown: readonly PinnedFile[],
  files: readonly PinnedFile[],
  landed: readonly Landed[],
): PinnedFile[] {
  if (unknown.length === 0) return [];
  const uses = new Map<string, number>();
  for (const name of files.map(nameOf)) uses.set(name, (uses.get(name) ?? 0) + 1);
  const known = new Set(landed.map(({ file }) => nameOf(file)));
  const gone = landed.filter(({ file }) => !uses.has(nameOf(file)));
  const [bySize, compressed] = [indexBy(gone, ({ size }) => `${size}`), gone.filter(({ file }) => isCompressed(file))];
  let comparisons = 0;
  // A move keeps a file's size, unless it is also compressed or expanded.
  const mayBeMoved = (file: PinnedFile): boolean =>
    (isCompressed(file) ? [gone] : [bySize.get(`${file.size}`) ?? [], compressed]).some((earlier) =>
      earlier.some((one) => ++comparisons > MAX_COMPARISONS || !isNextDelivery(file, one.file)),
    );
  return unknown.filter((file) => known.has(nameOf(file)) || uses.get(nameOf(file)) !== 1 || mayBeMoved(file));
}

function classifyTable(files: readonly PinnedFile[], landed: readonly Landed[]): Verdict[] {
  const [present, byUrl] = [new Set(files.map(({ url }) => pathOf(url))), indexBy(landed, ({ url }) => pathOf(url))];
  // Only the files since the partition's last accepted overwrite say whether there has been another.
  const lastLanded = new Map(landed.map(({ file }) => [parentOf(pathOf(file.url)), pathOf(file.url)]));
  return files.map((file): Verdict => {
    const [known] = byUrl.get(pathOf(file.url)) ?? [];
    if (known) return { kind: 'landed', file, receipt: known.receipt, isAlias: false };
    const last = lastLanded.get(parentOf(pathOf(file.url)));
    return { kind: last === undefined || present.has(last) ? 'new' : 'changed', file };
  });
}

/** Says of each file whether these receipts show it to have landed. Files come back with their content's hash, if it was needed. */
export async function classify(
  files: readonly PinnedFile[],
  receipts: readonly Receipt[],
  probe: FileProbe,
): Promise<Verdict[]> {
  const landed = receipts.flatMap((receipt) => filesOf(receipt).map((file) => ({ file, receipt })));
  if (probe.kind === 'table') return classifyTable(files, landed);
  const byStamp = new Map(landed.map((one) => [stampOf(one.file), one]));
  const [byName, byContent] = [indexBy(landed, nameOf), indexBy(landed, contentKey)];
  const [found, taken] = [new Set(files.map(nameOf)), new Set<string>()];
  const unknown = files.filter((file) => !file.content && !byStamp.has(stampOf(file)));
  const doubtful = new Set(inDoubt(unknown, files, landed));
  const hashed = await mapConcurrently(
    files,
    async (file) => (doubtful.has(file) ? { ...file, content: await probe.contentOf(file) } : file),
    FILES_READ_AT_ONCE,
  );

  /** A file that is gone accounts for one new name, and no more. */
  async function movedFrom(file: PinnedFile): Promise<Landed | undefined> {
    const alike = [contentKey(file), contentKey({ ...file, content: undefined })].flatMap(
      (key) => byContent.get(key) ?? [],
    );
    for (const one of alike.reverse()) {
      if (found.has(nameOf(one.file)) || isNextDelivery(file, one.file)) continue;
      if (probe.kind === 'files' && (await probe.exists(one.file.url))) continue;
      found.add(nameOf(one.file));
      return one;
    }
    return undefined;
  }

  const verdicts: Verdict[] = [];
  for (const file of hashed) {
    const [exact, named] = [byStamp.get(stampOf(file)), byName.get(nameOf(file)) ?? []];
    const isSame = ({ file: other }: Landed): boolean =>
      contentKey(other) === contentKey(other.content ? file : { ...file, content: undefined });
    const isChanged = named.some((one) => uncompressed(one.file.url) === uncompressed(file.url));
    const known = exact ?? named.findLast(isSame) ?? (isChanged ? undefined : await movedFrom(file));
    const identity = `${file.content} ${nameOf(file)}`;
    if (known) verdicts.push({ kind: 'landed', file, receipt: known.receipt, isAlias: !exact });
    else if (taken.has(identity)) verdicts.push({ kind: 'copy', file });
    else verdicts.push({ kind: isChanged && !probe.reloadsChanged ? 'changed' : 'new', file });
    taken.add(identity);
  }
  return verdicts;
}
