import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startS3 } from '../../../services/s3.js';
import { ROOT, useProject } from '../../../support/project.js';

const project = useProject();

test('stdout prints on every run, unless it is only to count', async () => {
  await project.write('in.csv', 'id,name\n1,"张,三"\n2,\n');
  const job = { name: 'print', from: { type: 'file', path: 'in.csv' }, to: { type: 'stdout' } };
  const path = await project.write('print.yaml', job);
  for (const _ of ['first', 'again'])
    expect(await project.cli(['run', path])).toMatchObject({ status: 0, stdout: 'id,name\n1,"张,三"\n2,\n' });
  const counted = await project.run({ ...job, to: { type: 'stdout', print: false } });
  expect(counted.steps.load).toMatchObject({ written: 2 });
});

test('the OSS example writes one object a region, however often it is run', async () => {
  const s3 = await startS3();
  onTestFinished(s3.stop);
  const { endpoint, bucket, accessKeyId, accessKeySecret } = s3.options;
  const env = {
    OSS_ENDPOINT: endpoint,
    OSS_BUCKET: bucket,
    OSS_ACCESS_KEY_ID: accessKeyId,
    OSS_ACCESS_KEY_SECRET: accessKeySecret,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: undefined,
  };
  for (const _ of ['first', 'again']) {
    const args = ['run', join(ROOT, 'examples/oss/job.yaml'), '--param', 'pathStyle=true'];
    expect(await project.cli(args, env)).toMatchObject({ status: 0, stderr: expect.not.stringContaining('Warning') });
  }
  const keys = await s3.keys();
  const stems = keys.map((key) => key.replace(/^sales\/|_\w{20}\.\d\.csv$/g, ''));
  expect(stems).toEqual(['_SUCCESS', 'east', 'north', 'south', 'west']);
  const lines = String(await s3.get(keys[1] ?? '')).split('\n');
  expect([lines.length, ...lines.slice(0, 3)]).toEqual([252, 'id,product', '1,tea', '5,tea']);
  expect(await s3.openUploads()).toEqual([]);
});
