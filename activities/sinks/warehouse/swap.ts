import { PermanentError } from '../../../workflows/definition/errors.js';
import { type Folders, join, parentOf, type Store } from '../../stores/store.js';

export const incomingFolder = (area: string): string => join(area, 'new');

export const supersededFolder = (area: string): string => join(area, 'old');

/**
 * Replaces `live` with the area's incoming folder, in two renames: readers see the old files, briefly none, or the new.
 * Both renames go through the area, so once it is destroyed a late attempt can do neither.
 */
export async function swapFolder(store: Store, folders: Folders, area: string, live: string): Promise<void> {
  const [incoming, superseded] = [incomingFolder(area), supersededFolder(area)];
  if (!(await folders.exists(incoming))) {
    if (await folders.exists(superseded)) return;
    throw new PermanentError(`The files prepared for ${store.url(live)} are gone from ${store.url(area)}.`);
  }
  if (!(await folders.exists(superseded)) && (await folders.exists(live))) await folders.move(live, superseded);
  // A folder with something in it cannot be renamed onto, so no late attempt can move the new files aside as well.
  await store.write(join(superseded, '_superseded'), Buffer.alloc(0));
  await folders.make(parentOf(live));
  await folders.move(incoming, live);
}
