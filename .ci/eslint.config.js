'use strict';

const js = require('@eslint/js');

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'commonjs' },
    // tsc knows Node's globals, and reports undefined names.
    rules: { 'no-undef': 'off' },
  },
  { files: ['admin/console/web/**/*.js'], languageOptions: { sourceType: 'module' } },
];
