import { startS3 } from '../services/s3.js';
import { startSshd } from '../services/sshd.js';
import { useService } from '../support/service.js';
import { fileFolder, ossFolder, sftpFolder } from '../targets/folder.js';
import { faultSuite } from './suite.js';

const folder = { guarantees: { append: 'piecewise', overwrite: 'piecewise' }, sendsBatches: true } as const;

faultSuite([
  { name: 'file', make: fileFolder, protocol: 'none', ...folder },
  { name: 'oss', make: ossFolder(useService(startS3)), protocol: 'http', ...folder },
  { name: 'sftp', make: sftpFolder(useService(startSshd)), protocol: 'tcp', ...folder },
]);
