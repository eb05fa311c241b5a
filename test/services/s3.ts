import { rm } from 'node:fs/promises';
import {
  CreateBucketCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { freePort, scratchFolder, startServer } from './process.js';
import { goProgram } from './programs.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** Requests to `<bucket>.` and this domain are virtual-hosted. */
export const VIRTUAL_DOMAIN = 's3.localhost';

export type S3Service = Awaited<ReturnType<typeof startS3>>;

/** A real S3 server with one bucket. `options` are those of a job's connection; the rest looks at the bucket from outside. */
export async function startS3(Bucket = 'lake') {
  const program = await goProgram('github.com/versity/versitygw/cmd/versitygw', 'v1.8.0');
  const [folder, port] = await Promise.all([scratchFolder('s3'), freePort()]);
  const [accessKeyId, secretAccessKey] = ['loader', 's3-secret-key'];
  const flags = { port: `127.0.0.1:${port}`, access: accessKeyId, secret: secretAccessKey };
  const server = await startServer(
    program,
    [
      ...Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value]),
      ...['--virtual-domain', VIRTUAL_DOMAIN, '--keep-alive', '--quiet', 'posix', folder],
    ],
    port,
  );
  const endpoint = `http://127.0.0.1:${port}`;
  const client = new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    defaultsMode: 'standard',
    credentials: { accessKeyId, secretAccessKey },
  });
  await client.send(new CreateBucketCommand({ Bucket }));
  return {
    port,
    options: {
      type: 'oss' as const,
      endpoint,
      bucket: Bucket,
      accessKeyId,
      accessKeySecret: secretAccessKey,
      pathStyle: true,
    },
    async keys(Prefix = '') {
      const keys: string[] = [];
      for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix }))
        keys.push(...(page.Contents ?? []).map(({ Key }) => Key as string));
      return keys;
    },
    async get(Key: string) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
      return Buffer.from((await Body?.transformToByteArray()) ?? []);
    },
    put: (Key: string, Body: string | Buffer) => client.send(new PutObjectCommand({ Bucket, Key, Body })),
    /** The keys of uploads that are neither completed nor aborted. */
    async openUploads(Prefix = '') {
      const { Uploads = [] } = await client.send(new ListMultipartUploadsCommand({ Bucket, Prefix }));
      return Uploads.map(({ Key }) => Key as string);
    },
    async stop() {
      client.destroy();
      await server.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
