/** Preloaded into a command, this kills it just before or after it puts a file in place below a folder. */
const fs = require('node:fs/promises');

const { folder, moments } = JSON.parse(process.env.LOADLINE_MODEL_DEATH);
const { rename } = fs;
let left = moments;

function pass(path) {
  if (String(path).startsWith(folder) && left-- === 0) process.kill(process.pid, 'SIGKILL');
}

fs.rename = async (from, to) => {
  pass(to);
  await rename(from, to);
  pass(to);
};
require('node:module').syncBuiltinESMExports();
