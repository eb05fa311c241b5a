import { z } from 'zod';
import { address, flag, localPath, nonEmpty, port, secret } from '../options.js';

const file = z.strictObject({ type: z.literal('file') });

const oss = z.strictObject({
  type: z.literal('oss'),
  endpoint: address.describe('Such as https://oss-cn-shanghai.aliyuncs.com, or any S3 server.'),
  bucket: nonEmpty.describe('The bucket.'),
  domain: address
    .optional()
    .describe('A custom domain that is bound to the bucket. Requests go there in place of the endpoint.'),
  accessKeyId: nonEmpty.describe('The access key id.'),
  accessKeySecret: secret.describe('Its secret.'),
  region: nonEmpty.optional().describe("The region to sign for. By default the endpoint's, or us-east-1."),
  pathStyle: flag.prefault(false).describe('Puts the bucket in the path, as most S3 servers other than OSS want.'),
});

const sftp = z.strictObject({
  type: z.literal('sftp'),
  host: nonEmpty.describe('The server.'),
  port: port.prefault(22).describe('Its port.'),
  user: nonEmpty.describe('The account.'),
  password: secret.optional().describe('Its password.'),
  privateKey: secret.optional().describe('A private key, or the path of one.'),
  passphrase: secret.optional().describe('Unlocks the private key.'),
  hostKey: nonEmpty.optional().describe("The server's public key or SHA256 fingerprint, unless known_hosts has it."),
});

const hdfs = z.strictObject({
  type: z.literal('hdfs'),
  url: address.describe("The name node's WebHDFS address, such as http://namenode:9870."),
  user: nonEmpty.optional().describe('The user to act as.'),
});

export type StoreType = 'file' | 'oss' | 'sftp' | 'hdfs';

/** The same options on every store. `options` gets the schema of a path there: only local ones are rebased. */
export function onEachStore<Shape extends z.ZodRawShape>(options: (path: z.ZodString) => z.ZodObject<Shape>) {
  const remote = options(z.string().min(1));
  const join = <Own extends z.ZodRawShape>(
    store: z.ZodObject<Own>,
    rest: z.ZodObject<Shape>,
  ): z.ZodObject<Own & Shape, z.core.$strict> =>
    z.strictObject({ ...store.shape, ...rest.shape }).check(...((rest.def.checks ?? []) as never[]));
  return [join(file, options(localPath)), join(oss, remote), join(sftp, remote), join(hdfs, remote)] as const;
}

/** A folder on a store. */
export const storeLocation = z.discriminatedUnion(
  'type',
  onEachStore((path) => z.object({ path: path.describe('The folder.') })),
);

export type StoreOptions<Type = StoreType> = Extract<
  z.output<typeof file | typeof oss | typeof sftp | typeof hdfs>,
  { type: Type }
>;
export type StoreLocation = z.output<typeof storeLocation>;
