import picomatch from 'picomatch';
import { mapConcurrently } from '../../concurrency.js';
import { listTree } from '../../stores/files.js';
import { baseName, type Entry, isHidden, type Store } from '../../stores/store.js';

const hasWildcard = (segment: string): boolean => /[*?[{]/.test(segment);

async function descend(store: Store, folder: string, segments: readonly string[]): Promise<Entry[]> {
  const [segment = '', ...rest] = segments;
  if (segment === '**' && rest.length === 0) return listTree(store, folder, isHidden);
  const { files, folders } = await store.list(folder);
  const matches = picomatch(segment, { noextglob: true, nonegate: true });
  const wanted = (path: string): boolean =>
    baseName(path) === segment || (matches(baseName(path)) && (!isHidden(path) || isHidden(segment)));
  if (rest.length === 0) return files.filter(({ path }) => wanted(path));
  const below = await mapConcurrently(
    folders.filter(wanted),
    (path) => descend(store, path, segment === '**' ? segments : rest),
    4,
  );
  return [...(segment === '**' ? await descend(store, folder, rest) : []), ...below.flat()];
}

/** The files that one path names: itself, all below a folder, or a glob's matches. Wildcards pass over hidden names. */
export async function findFiles(store: Store, written: string): Promise<Entry[]> {
  const path = await store.resolve(written);
  const exact = await store.stat(path);
  if (exact) return [exact];
  const segments = written.split('/');
  const wild = segments.findIndex(hasWildcard);
  const found =
    wild === -1
      ? await listTree(store, path, isHidden)
      : await descend(
          store,
          await store.resolve(segments.slice(0, wild).join('/') || (wild > 0 ? '/' : '')),
          segments.slice(wild),
        );
  return found.sort((a, b) => (a.path < b.path ? -1 : 1));
}
