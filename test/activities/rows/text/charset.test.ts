import { isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { Charset } from '../../../../activities/rows/text/charset.js';

test.each(['gbk', 'gb18030'])('any two bytes of %s are read as they are written, or not at all', (name) => {
  const charset = new Charset(name);
  const misread = Array.from({ length: 0x8000 }, (_, pair) => Buffer.of(0x80 + (pair >> 8), pair & 0xff, 0x0a)).filter(
    (line) => {
      const [text, expected] = [charset.toUtf8(line), iconv.decode(line, name)];
      return expected.includes('\ufffd') ? isUtf8(text) : String(text) !== expected;
    },
  );
  expect(misread).toEqual([]);
});
