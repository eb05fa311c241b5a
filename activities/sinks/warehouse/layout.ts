/**
 * <warehouse>/<table>/<column>=<value>/…         data, as Hive lays it out
 * <warehouse>/_loadline/tables/<table>.json      the table's definition
 * <warehouse>/_loadline/staging/<table>/<id>/    hidden areas
 *
 * Loadline's own files stay outside the table's folder, because an overwrite may swap that folder whole.
 */
import { join as joinLocal } from 'node:path';
import type { Column } from '../../../workflows/definition/column-types.js';
import type { StoreLocation } from '../../../workflows/definition/connectors/stores.js';
import { readDocument, writeDocument } from '../../stores/files.js';
import { openPlace, type StoreContext } from '../../stores/index.js';
import { baseName, join, type Place } from '../../stores/store.js';

export const TA_PARTITION_COLUMN = '$pt';

export interface TableDefinition {
  readonly columns: readonly Column[];
  readonly partitionBy: readonly string[];
  readonly description?: string | undefined;
  /** The TA project that owns the table. */
  readonly appid?: string | undefined;
}

/** As Hive's FileUtils does it: `$`, spaces and Chinese stay as they are. */
const escapePathName = (text: string): string =>
  text.replace(
    // biome-ignore lint/suspicious/noControlCharactersInRegex: Hive escapes control characters.
    /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );

export const partitionFolder = (column: string, value: string): string =>
  `${escapePathName(column.toLowerCase())}=${escapePathName(value)}`;

export class Warehouse {
  private constructor(readonly place: Place) {}

  static async open(
    location: string | StoreLocation | undefined,
    context: StoreContext & { readonly home: string },
  ): Promise<Warehouse> {
    return new Warehouse(await openPlace(location ?? joinLocal(context.home, 'warehouse'), context));
  }

  tableFolder(table: string): string {
    return join(this.place.root, table);
  }

  stagingFolder(table: string): string {
    return join(this.place.root, '_loadline', 'staging', table);
  }

  definitionPath(table: string): string {
    return join(this.place.root, '_loadline', 'tables', `${table}.json`);
  }

  definition(table: string): Promise<TableDefinition | undefined> {
    return readDocument<TableDefinition>(this.place.store, this.definitionPath(table));
  }

  define(table: string, definition: TableDefinition): Promise<void> {
    return writeDocument(this.place.store, this.definitionPath(table), definition);
  }

  async tables(): Promise<string[]> {
    const { files } = await this.place.store.list(join(this.place.root, '_loadline', 'tables'));
    return files
      .map(({ path }) => baseName(path))
      .filter((name) => !name.startsWith('.'))
      .map((name) => name.replace(/\.json$/, ''));
  }
}
