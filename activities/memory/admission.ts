/** Memory's last word on a load, under the target's lock: the world may have moved since it was planned. */
import type { Counts, DeliveryEnd, Slot } from '../../workflows/definition/contract.js';
import { NO_ROWS } from '../../workflows/definition/contract.js';
import { PermanentError, TransientError } from '../../workflows/definition/errors.js';
import { timeOfId } from '../digest.js';
import type { Input, Receipt, Reservation } from '../ledger/records.js';
import { claimName, type Entry, ownerKeyOf } from './book.js';
import { leftByUnknownRun, loadedByAnother, sameRowsAgain } from './disagreements.js';
import { filesOf, nameOf } from './files.js';
import { type Memory, markBookOf, unlessRefused } from './memory.js';
import { haveSameValues, isOfSlot, possibleTwins } from './recall.js';
import { LONG_AFTER_MS } from './retyped.js';
import type { Claim, Fate } from './witness.js';

/** A claim this young is most likely that of a live load from another home, which is about to commit. */
const CLAIM_GRACE_MS = 10_000;

const ownSlot = ({ slot, misfit }: Receipt['run']): Slot | undefined => (misfit ? undefined : slot);

/** How far memory had got when a load was planned. JSON. */
export interface Bookmark {
  readonly sequence: number;
  readonly revision?: string | undefined;
  readonly replacedAt: number;
}

export const bookmarkOf = ({ own, replacedAt }: Memory): Bookmark => ({
  sequence: own?.checkpoint.sequence ?? 0,
  revision: own?.checkpoint.revision,
  replacedAt,
});

/** A load that is ready to be delivered. */
export interface Staged {
  readonly load: string;
  readonly input: Input;
  readonly bookmark: Bookmark;
  readonly readAt: number;
  readonly counts: Counts;
  readonly rowsDigest: string;
}

/** The receipt that shows this very load, or an earlier try of its run, to have landed. A run makes many loads along a cursor. */
export async function ownReceipt(memory: Memory, load: string | undefined): Promise<Receipt | undefined> {
  const { run, hasCursor } = memory.identity;
  if (hasCursor) return memory.own?.checkpoint.receipts.find((receipt) => receipt.load === load);
  const landed = memory.own ? await memory.own.book.receiptsOf(memory.own.checkpoint) : [];
  return landed.findLast((receipt) => receipt.run.id === run.id);
}

/**
 * Older rows never replace newer ones. This throws for an older slot, and gives a note if the place already has a later
 * reading. `unrecorded` are overwrites that have landed without a checkpoint.
 */
export function overtakenBy(memory: Memory, readAt: number, unrecorded: readonly Receipt[] = []): string | undefined {
  const { run, mode, target, digests } = memory.identity;
  if (mode !== 'overwrite' || run.again) return undefined;
  const slot = ownSlot(run);
  const rivals = [...memory.overwrites, ...unrecorded].filter((other) => {
    const theirs = ownSlot(other.run);
    if (!slot || !theirs || theirs.start < slot.end) return !slot || !theirs || slot.start < theirs.end;
    throw new PermanentError(
      `${target.description} holds the rows of ${other.run.id}, which is for a later time. To replace them with older ones all the same: loadline run JOB --date ${run.time} --again`,
    );
  });
  // A run that is retried keeps the job as it was, so it must not undo what the edited job has loaded since.
  const isByEditedJob = (other: (typeof rivals)[number]): boolean =>
    other === memory.own?.checkpoint.lastOverwrite &&
    (other.run.startedAt ?? 0) > (run.startedAt ?? Infinity) &&
    (other.digests.edition !== digests.edition || other.digests.origin !== digests.origin);
  const later = rivals.find((other) => other.readAt > readAt || isByEditedJob(other));
  return later && `${later.run.id} has since loaded newer rows, so these were not needed.`;
}

/** Whether the loads that landed since the plan was made would have changed it. */
async function isOutdated(memory: Memory, { input, bookmark, readAt }: Staged): Promise<boolean> {
  const { mode, run } = memory.identity;
  if (mode === 'overwrite') return false;
  const now = bookmarkOf(memory);
  if (now.revision !== bookmark.revision || now.sequence < bookmark.sequence) return true;
  if (input.kind === 'cursor') return now.sequence !== bookmark.sequence;
  if (now.replacedAt !== bookmark.replacedAt) return true;
  const since = (await memory.receipts()).filter(({ sequence }) => sequence > bookmark.sequence);
  const twins = await Promise.all((await possibleTwins(memory)).map((other) => memory.receiptsOf(other)));
  const fresh = [...since, ...twins.flat().filter(({ sequence }) => sequence > readAt)];
  if (input.kind === 'files') {
    const taken = new Set(input.files.flatMap((file) => [nameOf(file), file.content ?? []].flat()));
    return fresh.flatMap(filesOf).some((file) => taken.has(nameOf(file)) || taken.has(file.content ?? ''));
  }
  if (mode === 'upsert') return since.some((receipt) => receipt.readAt > readAt);
  return !run.again && fresh.some((receipt) => isOfSlot(receipt, run));
}

/** A command that is typed again, and finishes its own interrupted append, has done what was asked of it. */
function finishedOwnCommand({ identity, own }: Memory, { input }: Staged): Receipt | undefined {
  const { run, mode, values, namesDate } = identity;
  const last = own?.checkpoint.receipts.at(-1);
  const wouldRepeat = mode !== 'overwrite' && (run.again ? input.kind !== 'cursor' : input.kind === 'query');
  if (!wouldRepeat || last?.finishedBy !== run.id || !run.command || last.run.command !== run.command) return undefined;
  // Cron types the same command every night. Only its dates, or else the time that has passed, tell the two apart.
  const isSameNight =
    namesDate || run.slot ? !run.slot || isOfSlot(last, run) : Date.now() - last.readAt < LONG_AFTER_MS;
  return isSameNight && (last.input.kind !== 'query' || haveSameValues(last.input.values, values)) ? last : undefined;
}

/** A run that has no slot of its own is a new load, unless its rows are the very ones that are already there. */
async function refuseSameRows(memory: Memory, { input, rowsDigest, counts }: Staged): Promise<DeliveryEnd | undefined> {
  const { identity } = memory;
  const { run } = identity;
  if (identity.mode !== 'append' || input.kind !== 'query' || run.again || counts.written === 0) return undefined;
  const isRepeated = async (last: Receipt | undefined): Promise<boolean> =>
    last?.rowsDigest === rowsDigest &&
    !(ownSlot(run) && ownSlot(last.run)) &&
    (await memory.goneAmong([last])).length === 0;
  const last = (await memory.receipts()).at(-1);
  if (last && !identity.isDrained && (await isRepeated(last))) {
    if (last.finishedBy === run.id || last.run.id === run.follows)
      return {
        kind: 'landed',
        counts: NO_ROWS,
        note: `The source still has just the rows that ${last.run.id} loaded.`,
      };
    await memory.stopUnlessAccepted(sameRowsAgain(identity, last));
  }
  for (const other of await possibleTwins(memory)) {
    if (await isRepeated((await memory.receiptsOf(other)).at(-1)))
      await memory.stopUnlessAccepted(loadedByAnother(identity, other.checkpoint, 'these very rows'));
  }
  return undefined;
}

/** In a folder, an overwrite removes only its own step's files, so those of the job's old name would stay beside them. */
async function refuseFormerName(memory: Memory): Promise<void> {
  const { identity, world } = memory;
  if (identity.mode !== 'overwrite' || !world.witness.replacesOwnRowsOnly) return;
  for (const { checkpoint } of await possibleTwins(memory)) {
    if (checkpoint.receipts.at(-1)?.digests.origin === identity.digests.origin)
      await memory.stopUnlessAccepted(loadedByAnother(identity, checkpoint, 'the same source'));
  }
}

/** The claims of other deliveries that this one must not run beside: its own step's, and for an overwrite any overwrite's. */
function rivalClaims({ identity, world }: Memory, claims: readonly Entry[]): Entry[] {
  const replacesAll = identity.mode === 'overwrite' && !world.witness.replacesOwnRowsOnly;
  return claims.filter(
    ({ ownerKey, detail }) => ownerKey === ownerKeyOf(identity) || (replacesAll && detail === 'overwrite'),
  );
}

export interface Revoked {
  readonly entry: Entry;
  readonly claim: Claim;
  readonly fate: Fate;
}

/** Ends the deliveries that have a claim on the target and no intent in this state store. Gives those that may have left rows. */
export async function revokeUnknown(memory: Memory): Promise<Revoked[]> {
  const { marks } = memory.books;
  const { witness, table } = memory.world;
  const revoked: Revoked[] = [];
  for (const entry of rivalClaims(memory, marks?.claims ?? [])) {
    const claim = await marks?.documents.get<Claim>(marks.name, entry.name);
    if (!marks || !claim) throw new TransientError('A load from another home has just ended in the same place.');
    const fate = (await witness.revoke?.(claim, table)) ?? 'unknown';
    const isVoid = fate === 'absent' || (await memory.notes.isAccepted(leftByUnknownRun(claim, fate)));
    if (isVoid) await marks.remove([entry.name]);
    else revoked.push({ entry, claim, fate });
  }
  return revoked;
}

/** Gives how the load ends without a delivery, or nothing if it is to go ahead. Every open intent of its place has been settled. */
export async function admit(memory: Memory, staged: Staged): Promise<DeliveryEnd | undefined> {
  const { identity } = memory;
  const finished = finishedOwnCommand(memory, staged);
  if (finished)
    return { kind: 'landed', counts: finished.counts, note: `Finished the interrupted run ${finished.run.id}.` };
  if (await isOutdated(memory, staged)) return { kind: 'replan' };

  if (
    rivalClaims(memory, memory.books.marks?.claims ?? []).some(
      ({ id }) => Math.abs(Date.now() - timeOfId(id)) < CLAIM_GRACE_MS,
    )
  )
    throw new TransientError(`A load from another home is writing to ${identity.target.description}.`, {
      retryAfterMs: 500 + Math.random() * 1000,
    });
  const revoked = await revokeUnknown(memory);
  // Revoking waits for a commit that is under way.
  if (await memory.hasMoved()) return { kind: 'replan' };
  const overwrites = revoked.flatMap(({ claim, fate }) =>
    fate === 'landed' && claim.receipt.mode === 'overwrite' ? [claim.receipt] : [],
  );
  if (identity.mode !== 'overwrite' || memory.world.witness.replacesOwnRowsOnly)
    for (const { claim, fate } of revoked) await memory.stopUnlessAccepted(leftByUnknownRun(claim, fate));

  const note = overtakenBy(memory, staged.readAt, overwrites);
  if (note) return { kind: 'landed', counts: NO_ROWS, note };
  await refuseFormerName(memory);
  return refuseSameRows(memory, staged);
}

export async function reserve(memory: Memory, delivery: string, sequence: number): Promise<Reservation> {
  const { identity } = memory;
  return {
    key: reservationKey(memory),
    scope: identity.scope,
    targetIds: memory.targetIds,
    claim: { book: markBookOf(identity), name: claimName(identity, sequence, identity.mode, delivery) },
    foundEmpty: identity.mode !== 'overwrite' && (await memory.isEmptied()),
  };
}

/** A place has one open delivery at a time. Each cursor has too, but several may feed one table. */
export const reservationKey = ({ identity, books }: Memory): string =>
  identity.hasCursor ? `${books.state.name}.${ownerKeyOf(identity)}` : books.state.name;

/**
 * Leaves the delivery's claim in the target, and tells whether it may go on. Two homes share no lock, so each writes its
 * claim and then looks for the other's: at least one of them sees both.
 */
export async function stakeClaim(memory: Memory, { name }: Reservation['claim'], claim: Claim): Promise<boolean> {
  const { marks } = memory.books;
  if (!marks || !(await unlessRefused(marks.documents.put(marks.name, name, claim)))) return true;
  const others = (await marks.additions()).filter((entry) => entry.name !== name);
  const isOverwrite = memory.identity.mode === 'overwrite';
  return rivalClaims(memory, others).length === 0 && !(isOverwrite && others.some(({ kind }) => kind === 'checkpoint'));
}

/** Whether the target still has what a run that succeeded put there, or what has since been put in its place. */
export async function holdsSlot(memory: Memory): Promise<boolean> {
  const { run, hasCursor } = memory.identity;
  const receipts = await memory.receipts();
  const own = receipts.filter((receipt) => receipt.run.id === run.id || isOfSlot(receipt, run));
  const later = memory.overwrites.filter(({ sequence }) => sequence > (own.at(-1)?.sequence ?? 0));
  // Another run's receipt may have been joined to this one's, and a cursor cannot go back for one slot in any case.
  const standing = hasCursor ? receipts : own.length > 0 ? own : later;
  return standing.length > 0 && (await memory.goneAmong(standing)).length === 0;
}
