/** The first thing done under a target's lock: settle what earlier loads left, look at the receipts again, and open a delivery. */
import {
  type BeginResult,
  type DeliveryEnd,
  type LoadRef,
  NO_ROWS,
  type StepRef,
  type Target,
} from '../../workflows/definition/contract.js';
import { messageOf, PermanentError } from '../../workflows/definition/errors.js';
import { macroValues } from '../../workflows/definition/templates.js';
import { sum } from '../../workflows/definition/units.js';
import type { Attempt } from '../attempt.js';
import { digest, freshId } from '../digest.js';
import { isPermanent } from '../failures.js';
import type { Intent, Receipt } from '../ledger/records.js';
import { groupBatches } from './batch-groups.js';
import { withCredentialsOf } from './credentials.js';
import { lockWorkflowId } from './describe.js';
import type { Payload } from './gate.js';
import { type LoadStep, openLoadStep } from './load-step.js';
import { OpenDelivery } from './open-delivery.js';
import { ALREADY_LOADED, ownReceipt, skipsLanded } from './plan.js';

const DEFAULT_GROUPS_IN_FLIGHT = 3;

async function settleIntent(attempt: Attempt, step: LoadStep, intent: Intent): Promise<Receipt | undefined> {
  const settleAs = async (ref: StepRef): Promise<Receipt | undefined> =>
    new OpenDelivery(await openLoadStep(attempt, ref), intent).settle();
  try {
    return await settleAs(intent).catch((error: unknown) => {
      const renewed = isPermanent(error) && withCredentialsOf(step, intent.step);
      if (!renewed) throw error;
      return settleAs({ ...intent, step: renewed });
    });
  } catch (error) {
    if (!isPermanent(error)) throw error;
    // Its job may not even open on this worker. If it never showed anything, closing it is enough to stop it.
    if (!(await OpenDelivery.isOwed(step.ledger, intent))) return step.ledger.close(intent).then(() => undefined);
    throw new PermanentError(
      `Run ${intent.run.id} left a load into ${intent.target.description} half done, and it cannot be finished: ${messageOf(error)} Mend that and run again, or give it up with: loadline resolve ${intent.run.id} --abandon`,
    );
  }
}

/** Gives the receipts of the deliveries that it finished. */
async function settleOpen(attempt: Attempt, step: LoadStep, lock: string): Promise<Receipt[]> {
  const intents = await step.ledger.openIntents({ lock });
  if (intents.length === 0) return [];
  // Had this attempt timed out before the listing, the list could hold the delivery of a live load.
  await attempt.fence();
  const finished: Receipt[] = [];
  for (const intent of intents) {
    const receipt = await settleIntent(attempt, step, intent);
    if (receipt) finished.push(receipt);
  }
  for (const receipt of finished) attempt.metrics?.landed(receipt);
  return finished;
}

export async function settle(attempt: Attempt, ref: StepRef, lock: string): Promise<void> {
  await settleOpen(attempt, await openLoadStep(attempt, ref), lock);
}

/** What the receipts say of a load that was planned before the lock was held. */
function reconsider({ input, seen }: Payload, receipts: readonly Receipt[]): DeliveryEnd | undefined {
  const known = new Set(seen);
  const fresh = receipts.filter(({ delivery }) => !known.has(delivery));
  if (input.kind === 'cursor') return fresh.length > 0 ? { kind: 'replan' } : undefined;
  if (input.kind === 'unpinned') {
    const hasLanded = fresh.some((receipt) => digest(receipt.input) === digest(input));
    return hasLanded ? { kind: 'landed', counts: NO_ROWS, note: ALREADY_LOADED } : undefined;
  }
  const urls = new Set(input.files.map(({ url }) => url));
  const overlaps = fresh.some(
    (other) => other.input.kind === 'files' && other.input.files.some(({ url }) => urls.has(url)),
  );
  const someVoided = receipts.length - fresh.length < seen.length;
  return overlaps || someVoided ? { kind: 'replan' } : undefined;
}

/**
 * A command that is typed again, and finishes its own interrupted append, has done what was asked of it. Not so the same
 * command on the next night, whose macros or environment ask for another load.
 */
function isOwnInterrupted(receipt: Receipt, ref: LoadRef, { spec, sink }: LoadStep): boolean {
  const isSameCommand = ref.run.command !== undefined && receipt.run.command === ref.run.command;
  const wouldRepeat = receipt.mode !== 'overwrite' && (receipt.input.kind === 'unpinned' || ref.run.again);
  if (!isSameCommand || !wouldRepeat || receipt.cursor || receipt.step !== spec.step) return false;
  const asked = (time: string, { scope }: Target): string =>
    digest([scope, macroValues([spec.params, spec.definition], time, spec.timezone)]);
  return asked(receipt.run.time, receipt.target) === asked(ref.run.time, sink.target);
}

export async function begin(attempt: Attempt, ref: LoadRef, payloadName: string): Promise<BeginResult> {
  const step = await openLoadStep(attempt, ref);
  const { ledger, sink } = step;
  const account = await step.account();
  const finished = await settleOpen(attempt, step, sink.target.lock);
  const receipts = await ledger.receipts(account);
  const own = ownReceipt(receipts, ref);
  if (own) {
    // A run that was reset has staged its rows a second time.
    await step.staging(ref.load).destroyWithEarlier(() => ledger.openLoads());
    return { kind: 'landed', counts: own.counts };
  }
  const resumed = finished.find((receipt) => isOwnInterrupted(receipt, ref, step));
  if (resumed)
    return { kind: 'landed', counts: resumed.counts, note: `Finished the interrupted run ${resumed.run.id}.` };

  const payload = await step.staging(ref.load).get<Payload>(payloadName);
  const checksReceipts = skipsLanded(step, ref, receipts);
  const end = checksReceipts ? reconsider(payload, receipts) : undefined;
  if (end) return end;

  const { target, cursor } = account;
  const intent: Intent = {
    delivery: freshId(),
    sequence: await ledger.nextSequence(account),
    load: ref.load,
    run: ref.run,
    step: ref.step,
    mode: step.options.to.mode,
    input: payload.input,
    payload: payloadName,
    target,
    cursor,
  };
  // Only this attempt's result could have named the delivery.
  attempt.ifLate(async (fresh) => new OpenDelivery(await openLoadStep(fresh, ref), intent).abandon());
  await ledger.open(intent);
  if (cursor) {
    // One cursor can feed several dated folders, each with its own lock. Of two loads that race, one sees the other here.
    const rival = (await ledger.openIntents({ cursor })).find((other) => other.target.lock !== target.lock);
    const moved =
      (await ledger.nextSequence(account)) !== intent.sequence ||
      (checksReceipts && reconsider(payload, await ledger.receipts(account)));
    if (rival || moved) await ledger.close(intent);
    if (rival) return { kind: 'blocked', lock: rival.target.lock, workflow: lockWorkflowId(rival.target.lock) };
    if (moved) return { kind: 'replan' };
  }
  const batches = await new OpenDelivery(step, intent).begin();
  return {
    kind: 'begun',
    delivery: intent.delivery,
    groups: (sink.sendAll ? [batches] : sink.sendBatch ? groupBatches(batches) : []).map((group) => ({
      batches: group.length,
      rows: sum(group, ({ rows }) => rows),
    })),
    parallelism: sink.parallelism ?? DEFAULT_GROUPS_IN_FLIGHT,
  };
}
