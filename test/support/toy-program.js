// Runs the toy analysis on the native sidecar. Usage: toy-program.js OUT INPUT [wait]
import { runAnalysis } from '../../dist/job/run-analysis.js';
import { toyAnalysis } from './toy-analysis.js';

const [out, input, wait] = process.argv.slice(2);
const pause = () => new Promise((resume) => setTimeout(resume, 60_000, console.log('waiting')));
await runAnalysis(toyAnalysis(wait && pause), { inputs: [input], out, backend: 'native' }).catch((error) => {
  console.error(`${error.name}: ${error.message}`);
  process.exitCode = 1;
});
