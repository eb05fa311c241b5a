/** What memory says when it stops a load. */
import { counted, sum } from '../../workflows/definition/units.js';
import type { Dataset, PinnedFile, Receipt } from '../ledger/records.js';
import { stepKeyOf } from './book.js';
import type { Checkpoint, Owner } from './checkpoint.js';
import { withoutDates } from './dates.js';
import type { LoadIdentity } from './identity.js';
import type { Disagreement, Remedy } from './stops.js';
import type { Claim, Fate } from './witness.js';

const NAMES_SHOWN = 3;

interface View {
  readonly identity: LoadIdentity;
  readonly stored: { readonly checkpoint: Checkpoint } | undefined;
  readonly mark: { readonly checkpoint: Checkpoint } | undefined;
}

function listed(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

const lastRun = (checkpoint: Checkpoint | undefined): string => checkpoint?.receipts.at(-1)?.run.id ?? 'an earlier run';

const FORGET = { when: 'it is all to be loaded again', command: 'forget' } as const;

const moveFrom = ({ job, step }: Owner): Remedy => ({
  when: 'this is its new name',
  command: `move ${job}/${step}`.replace(/\/load$/, ''),
});

export function markDiffers({ identity: { target }, stored, mark }: View): Disagreement {
  const key = ['mark', stored?.checkpoint.id, mark?.checkpoint.id];
  const isBehind = stored?.checkpoint.marked && (mark?.checkpoint.sequence ?? 0) < stored.checkpoint.sequence;
  if (isBehind && (stored.checkpoint.receipts.at(-1)?.sequence ?? 0) > (mark?.checkpoint.sequence ?? 0)) {
    return {
      key,
      what: `${target.description} was last loaded by ${lastRun(mark?.checkpoint)}, but the state store remembers ${lastRun(stored.checkpoint)} after that. The target may have been restored from a backup.`,
      remedies: [
        { when: 'what it has lost is to be loaded again', command: 'adopt' },
        { when: 'it has all of those rows', command: 'accept' },
      ],
    };
  }
  return {
    key,
    what: `${target.description} holds rows from ${lastRun(mark?.checkpoint)}, which this state store does not remember, so loading could repeat them. The store was lost or restored, or the job also runs from another home.`,
    remedies: [{ when: 'the job is to go on from what the target holds', command: 'adopt' }],
  };
}

export function markIsMissing({ identity: { target }, stored }: View): Disagreement {
  return {
    key: ['no mark', stored?.checkpoint.id],
    what: `${target.description} lacks the mark that ${lastRun(stored?.checkpoint)} left there, so it may not be the table that was loaded.`,
    remedies: [{ when: 'it has the earlier rows', command: 'accept' }, FORGET],
  };
}

export function wasEmptied({ identity }: View, gone: readonly Receipt[]): Disagreement {
  const rows = counted(
    sum(gone, ({ counts }) => counts.written),
    'row',
  );
  return {
    key: ['emptied', gone.at(-1)?.delivery],
    what: `${identity.target.description} has been emptied or dropped since ${gone.at(-1)?.run.id} loaded it, and this load would leave out the ${rows} that it lost. If something else empties it as a rule, set drained: true under to.`,
    remedies: [
      { when: 'they are to be loaded again', command: 'forget', flags: '--missing' },
      { when: 'they are meant to be gone', command: 'accept' },
    ],
  };
}

export function loadedByAnother({ job, target }: LoadIdentity, other: Owner, what: string): Disagreement {
  const name = other.job === job ? `The step ${other.step}` : `The job ${other.job}`;
  return {
    key: ['twin', stepKeyOf(other)],
    what: `${name} has already loaded ${what} into ${target.description}, so those rows would be there twice.`,
    remedies: [moveFrom(other), { when: 'both are meant to load it', command: 'accept' }],
  };
}

export function readByAnother({ target }: LoadIdentity, other: Owner, dataset: Dataset): Disagreement {
  return {
    // Each region or tenant may have a job of its own, and one answer serves for them all.
    key: 'read by another job',
    what: `The job ${other.job} already loads ${dataset.name} into ${target.description}, with another filter. Reading it from the start could repeat those rows.`,
    remedies: [moveFrom(other), { when: 'the two filters select different rows', command: 'accept' }],
  };
}

export function leftByUnknownRun({ target, receipt }: Claim, fate: Fate): Disagreement {
  const key = ['claim', receipt.delivery];
  const cause = `${receipt.run.id}, which this state store does not remember,`;
  const adopt = { when: 'the job is to go on from what the target holds', command: 'adopt' };
  if (fate === 'landed')
    return {
      key,
      what: `${cause} has loaded rows into ${target.description}, so loading could repeat them.`,
      remedies: [adopt],
    };
  return {
    key,
    what: `${cause} died while it was publishing ${counted(receipt.counts.written, 'row')} in ${target.description}, and may have left some. Its files have ${receipt.delivery} in their names.`,
    remedies: [
      { ...adopt, when: 'all of them are there' },
      { when: 'none are there, or you have removed them', command: 'accept' },
    ],
  };
}

const namesOf = (datasets: readonly Dataset[]): string => listed(datasets.map(({ name }) => name));

const sameness = (datasets: readonly Dataset[]): unknown => datasets.map(({ ids, filter }) => [ids, filter]);

const PER = 'If a parameter is meant to vary, name it under incremental.per, which gives each value a cursor.';

export function datasetsReplaced(since: string, gone: readonly Dataset[], added: readonly Dataset[]): Disagreement {
  const isEdit = namesOf(gone) === namesOf(added);
  const change = isEdit
    ? `${namesOf(added)} is not what it was at the last load`
    : `The step read ${namesOf(gone)}, and now reads ${namesOf(added)} instead`;
  return {
    key: ['replaced', since, sameness(added)],
    what: `${change}. Going on from the old position could skip rows, and starting afresh could repeat them. ${PER}`,
    remedies: [{ when: 'it is the same data, and is to go on from that position', command: 'accept' }, FORGET],
  };
}

export function filterChanged(since: string, changed: readonly Dataset[]): Disagreement {
  return {
    key: ['filter', since, sameness(changed)],
    what: `The filter or cursor column of ${namesOf(changed)} is not that of the last load, so rows behind the cursor could be skipped. ${PER}`,
    remedies: [{ when: 'the change is only for rows from now on', command: 'accept' }, FORGET],
  };
}

export function sharedCursor({ per = {} }: LoadIdentity): Disagreement {
  return {
    // Each night has another date, and one answer serves for them all.
    key: ['shared cursor', withoutDates(JSON.stringify(per))],
    what: `Loadline 0.1 kept one cursor for every value of ${Object.keys(per).join(' and ')}, so it may or may not have loaded this value's rows.`,
    remedies: [{ when: 'it has, and they are to go on from that cursor', command: 'accept' }, FORGET],
  };
}

export function readTwice(added: Dataset, known: Dataset): Disagreement {
  return {
    key: ['copy', added.ids, known.ids],
    what: `${added.name} is new to the step, but its server is a replica or a copy of the one that has ${known.name}. Reading it from the start could repeat those rows.`,
    remedies: [{ when: 'it holds other rows', command: 'accept' }],
  };
}

export function slotEdited({ target }: LoadIdentity, earlier: Receipt, added: readonly Dataset[]): Disagreement {
  return {
    key: ['edited', earlier.delivery, sameness(added)],
    what: `${earlier.run.id} has already appended this slot to ${target.description}, and the job's source has been edited since. Loading ${namesOf(added)} could repeat those rows.`,
    remedies: [
      { when: 'the slot is done', command: 'accept' },
      { when: 'these rows are to be added', command: 'again' },
    ],
  };
}

export function filesChanged(urls: readonly string[], files: readonly PinnedFile[], isTable: boolean): Disagreement {
  const [verb, them] = urls.length === 1 ? ['has', 'it was'] : ['have', 'they were'];
  const advice = isTable
    ? 'To follow such changes, overwrite the target instead.'
    : 'If each version holds only new rows, set reloadChanged: true.';
  return {
    key: 'changed files',
    items: files,
    what: `${listed(urls)} ${verb} ${isTable ? 'been overwritten' : 'changed'} since ${them} appended, so loading could repeat rows. ${advice}`,
    remedies: [
      { when: 'the change is to be left out', command: 'accept' },
      { when: 'the new rows are to be added to the old', command: 'again' },
    ],
  };
}

export function sameRowsAgain({ target }: LoadIdentity, last: Receipt): Disagreement {
  return {
    key: ['same rows', last.delivery],
    what: `These are the very ${counted(last.counts.written, 'row')} that ${last.run.id} appended to ${target.description}. If that was this load, nothing needs doing.`,
    remedies: [{ when: 'they are to be there twice', command: 'accept' }],
  };
}
