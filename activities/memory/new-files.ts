/** Which of the files that a source has found are still to be loaded. */
import { slotContains } from '../../workflows/definition/slots.js';
import type { PinnedFile, Receipt } from '../ledger/records.js';
import { parentOf } from '../stores/store.js';
import { filesChanged } from './disagreements.js';
import { classify, type FileProbe } from './files.js';
import type { Memory } from './memory.js';
import type { Disagreement } from './stops.js';
import { refuseTwins } from './twins.js';

export interface FilePlan {
  readonly fresh: PinnedFile[];
  /** Files that are left out for good, and that no receipt has under this name and time. */
  readonly aliases: readonly PinnedFile[];
  /** Names the files that are left out because they have changed. */
  readonly refusal?: Disagreement | undefined;
}

interface Changes {
  readonly accepted: readonly PinnedFile[];
  readonly refused: readonly PinnedFile[];
  readonly refusal?: Disagreement | undefined;
}

/** A partition's files change together. Those that have come since its overwrite was accepted were appended, and are new. */
async function sortChanges(memory: Memory, changed: readonly PinnedFile[], isTable: boolean): Promise<Changes> {
  if (changed.length === 0) return { accepted: [], refused: [] };
  const placeOf = ({ url }: PinnedFile): string => (isTable ? parentOf(url) : url);
  const accepted = changed.filter(await memory.notes.accepted());
  const settled = new Set(accepted.map(placeOf));
  const refused = changed.filter((file) => !settled.has(placeOf(file)));
  const places = [...new Set(refused.map(placeOf))];
  return { accepted, refused, refusal: refused.length > 0 ? filesChanged(places, refused, isTable) : undefined };
}

export async function planFiles(memory: Memory, files: readonly PinnedFile[], probe: FileProbe): Promise<FilePlan> {
  const { mode, run } = memory.identity;
  if (mode === 'overwrite') return { fresh: [...files], aliases: [] };
  await memory.requireKnownMark();
  const verdicts = await classify(files, await memory.receipts(), probe);
  const isRepeated = (receipt: Receipt): boolean =>
    run.again && (!run.slot || slotContains(run.slot, Date.parse(receipt.run.time)));
  const landed = verdicts.flatMap((verdict) =>
    verdict.kind === 'landed' && !isRepeated(verdict.receipt) ? [verdict] : [],
  );
  const receipts = [...new Set(landed.map(({ receipt }) => receipt))];
  await memory.requireStillThere(receipts.sort((a, b) => a.sequence - b.sequence));

  const changed = verdicts.flatMap(({ kind, file }) => (kind === 'changed' && !run.again ? [file] : []));
  const { accepted, refused, refusal } = await sortChanges(memory, changed, probe.kind === 'table');
  const copies = verdicts.flatMap(({ kind, file }) => (kind === 'copy' ? [file] : []));
  const leftOut = new Set([...landed.map(({ file }) => file), ...copies, ...accepted, ...refused]);
  const fresh = verdicts.flatMap(({ file }) => (leftOut.has(file) ? [] : [file]));
  await refuseTwins(memory, async (twin) => {
    const theirs = await classify(fresh, await memory.receiptsOf(twin), probe);
    return theirs.find(({ kind }) => kind === 'landed')?.file.url;
  });
  const renamed = landed.flatMap(({ file, isAlias }) => (isAlias ? [file] : []));
  return { fresh, aliases: [...renamed, ...copies, ...accepted], refusal };
}
