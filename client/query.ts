import { DeploymentKey } from '../activities/deployment-key.js';
import { freshId } from '../activities/digest.js';
import { Engine } from '../activities/rows/engine.js';
import { identifier } from '../activities/rows/sql.js';
import { Warehouse } from '../activities/sinks/warehouse/layout.js';
import { selectTable } from '../activities/sources/warehouse/table.js';
import { homeOf } from '../worker/deployment.js';
import { hiveSource } from '../workflows/definition/connectors/hive.js';
import { source } from '../workflows/definition/connectors/index.js';
import { isRecord } from '../workflows/definition/roles.js';
import { resolveOptions } from '../workflows/definition/templates.js';
import { ConnectionMerger } from './jobs/connections.js';
import { readSettings } from './jobs/settings.js';
import { locally } from './local-attempt.js';

/** Whole numbers and doubles are numbers while a number holds them exactly. Everything else is its text. */
export type Value = string | number | boolean | null;

export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly Value[])[];
}

function toValue(text: string | null, type: string): Value {
  if (text === null) return null;
  if (type === 'BOOLEAN') return text === 'true';
  if (/^U?(TINY|SMALL|BIG|HUGE)INT$|^U?INTEGER$/.test(type))
    return Number.isSafeInteger(Number(text)) ? Number(text) : text;
  return /^(DOUBLE|FLOAT)$/.test(type) && Number.isFinite(Number(text)) ? Number(text) : text;
}

export async function selectValues(engine: Engine, select: string): Promise<Table> {
  const described = await engine.describe(select);
  const rows: Value[][] = [];
  for await (const chunk of engine.stream(`SELECT COLUMNS(*)::VARCHAR FROM (${select})`)) {
    for (const row of chunk)
      rows.push(row.map((text, index) => toValue(text as string | null, described[index]?.type ?? '')));
  }
  return { columns: described.map(({ name }) => name), rows };
}

/** Runs DuckDB SQL over the tables of the default warehouse and of every `hive` and `ta` connection in the settings. */
export async function query(sql: string, { config }: { readonly config?: string | undefined } = {}): Promise<Table> {
  const settings = await readSettings(process.cwd(), config);
  const merger = new ConnectionMerger(settings, settings.document);
  const locations = Object.entries(settings.connections)
    .filter(([, { type }]) => type === 'hive' || type === 'ta')
    .map(([connection]) => merger.merge(source, { connection }, []))
    .map((options) => (isRecord(options) ? options.warehouse : undefined));
  return locally({ home: homeOf(process.env), key: new DeploymentKey(freshId()) }, async (attempt) => {
    const context = { ...attempt, directory: settings.document.directory, timezone: settings.timezone ?? 'UTC' };
    const scope = {
      params: {},
      time: new Date().toISOString(),
      timezone: settings.timezone,
      env: (name: string) => process.env[name],
    };
    const engine = await Engine.open(context);
    for (const location of [...locations.filter(Boolean), undefined]) {
      const resolved = resolveOptions(hiveSource.shape.warehouse, location, scope, (secret) =>
        attempt.secrets.add(secret),
      );
      const warehouse = await Warehouse.open(resolved, context);
      const tables = await warehouse.tables();
      // Opening a table can mean downloading it, so only those that the query could be naming are opened.
      for (const table of tables.filter((name) => /^\s*show\b/i.test(sql) || sql.toLowerCase().includes(name))) {
        await engine.run(
          `CREATE VIEW IF NOT EXISTS ${identifier(table)} AS ${await selectTable(warehouse, table, context)}`,
        );
      }
    }
    return selectValues(engine, `SELECT * FROM (${sql.replace(/;\s*$/, '')}\n)`);
  });
}
