import { basename, extname } from 'node:path';
import JSON5 from 'json5';
import type { JobDefinition } from '../../../workflows/definition/job.js';
import { InvalidJobError } from '../../jobs/problems.js';

interface DataxJob {
  job: {
    setting?: { speed?: { channel?: number } };
    content: {
      reader: { name: string; parameter: { sliceRecordCount: number; column: { type?: string; value: unknown }[] } };
      writer: {
        name: string;
        parameter: {
          appid: string;
          table: string;
          tableDesc?: string;
          partitionValue: string;
          writeMode: 'append' | 'overwrite';
          column: { name: string; type: string }[];
        };
      };
    }[];
  };
}

export function translateDatax(
  text: string,
  file: string,
  _variables: Readonly<Record<string, string>>,
): JobDefinition {
  const { job } = JSON5.parse<DataxJob>(text);
  const { reader, writer } = job.content[0] ?? {};
  if (reader?.name !== 'streamreader' || writer?.name !== 'ta-custom-table-writer') {
    throw new InvalidJobError(`${file}: only streamreader and ta-custom-table-writer are supported.`);
  }
  const { appid, table, tableDesc, partitionValue, writeMode, column } = writer.parameter;
  return {
    name: basename(file, extname(file)),
    timezone: 'GMT+8',
    from: {
      type: 'generate',
      rows: reader.parameter.sliceRecordCount * (job.setting?.speed?.channel ?? 1),
      columns: reader.parameter.column.map(({ type = 'string', value }, index) => ({
        name: `c${index}`,
        type: type === 'date' ? 'timestamp' : type,
        value: String(value),
      })),
    },
    to: {
      type: 'ta',
      appid,
      table,
      description: tableDesc,
      partition: partitionValue,
      mode: writeMode,
      columns: column,
      match: 'position',
    },
  };
}
