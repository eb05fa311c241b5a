import type { StoreLocation, StoreOptions, StoreType } from '../../workflows/definition/connectors/stores.js';
import type { Context } from '../context.js';
import { LocalStore } from './local.js';
import type { Place, Store } from './store.js';

export type StoreContext = Pick<Context, 'directory' | 'signal' | 'defer'>;

type Opener<Type> = (options: StoreOptions<Type>, context: StoreContext) => Promise<Store>;

/** Each library is loaded only when a job uses its store. */
const stores: { readonly [Type in StoreType]: Opener<Type> } = {
  file: async (_, context) => new LocalStore(context.directory),
  oss: async (options, context) => (await import('./oss/store.js')).openOss(options, context),
  sftp: async (options, context) => (await import('./sftp/store.js')).openSftp(options, context),
  hdfs: async (options, context) => (await import('./hdfs/store.js')).openHdfs(options, context),
};

export function openStore(options: StoreOptions, context: StoreContext): Promise<Store> {
  return (stores[options.type] as Opener<StoreType>)(options, context);
}

/** A string is a local folder. */
export async function openPlace(location: string | StoreLocation, context: StoreContext): Promise<Place> {
  const options: StoreLocation = typeof location === 'string' ? { type: 'file', path: location } : location;
  const store = await openStore(options, context);
  return { store, root: await store.resolve(options.path) };
}
