import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  defineSignal,
  ParentClosePolicy,
  setHandler,
} from '@temporalio/workflow';
import type { JobStep } from './definition/contract.js';
import { acquire } from './locking.js';

const release = defineSignal('release');

/** One of a connection's `maxLoads` places. It does nothing but hold its id. */
export async function slot(): Promise<void> {
  let isReleased = false;
  setHandler(release, () => {
    isReleased = true;
  });
  // Cancelling the run must not free the place while its load is still finishing.
  await CancellationScope.nonCancellable(() => condition(() => isReleased));
}

/** `limits` come in name order, so two steps never each hold what the other waits for. */
export async function withSlots<Result>(
  limits: JobStep['limits'],
  run: string,
  onWait: (waitingFor: string) => void,
  work: () => Promise<Result>,
): Promise<Result> {
  const held: ChildWorkflowHandle<typeof slot>[] = [];
  try {
    for (const { connection, maxLoads } of limits) {
      const ids = Array.from({ length: maxLoads }, (_, index) => `slot ${connection} ${index + 1}`);
      const options = { args: [] as [], memo: { run }, parentClosePolicy: ParentClosePolicy.TERMINATE };
      held.push(
        await acquire(
          slot,
          ids,
          options,
          (holder) => holder && onWait(`a free place on ${connection} (maxLoads: ${maxLoads})`),
        ),
      );
    }
    return await work();
  } finally {
    await CancellationScope.nonCancellable(() => Promise.allSettled(held.map((child) => child.signal(release))));
  }
}
