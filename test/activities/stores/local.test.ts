import { storeContract } from './contract.js';

storeContract('local', () => ({ type: 'file', path: 'files' }));
