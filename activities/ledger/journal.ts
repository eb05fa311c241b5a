import { filePaths, readDocument, writeDocument } from '../stores/files.js';
import { baseName, isHidden, join, type Place } from '../stores/store.js';

/** Durable notes about one delivery, kept until it is closed. Names are letters, digits, `.`, `_` and `-`. */
export class Journal {
  constructor(private readonly place: Place) {}

  put(name: string, note: unknown = true): Promise<void> {
    return writeDocument(this.place.store, join(this.place.root, name), note);
  }

  get<Note = true>(name: string): Promise<Note | undefined> {
    return readDocument<Note>(this.place.store, join(this.place.root, name));
  }

  async names(prefix: string = ''): Promise<string[]> {
    const files = await filePaths(this.place.store, this.place.root);
    return files.map((path) => baseName(path)).filter((name) => name.startsWith(prefix) && !isHidden(name));
  }

  remove(name: string): Promise<void> {
    return this.place.store.remove([join(this.place.root, name)]);
  }

  destroy(): Promise<void> {
    return this.place.store.removeFolder(this.place.root);
  }
}
