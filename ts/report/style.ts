// The page's style sheet. Figures keep a white ground, so that they print and paste as they are seen.

const LAYER_SWITCHES = Array.from({ length: 8 }, (_, i) => `figure:has(input.layer${i}:not(:checked)) path.layer${i}`);

export const STYLE = `
body{font:15px/1.45 system-ui,sans-serif;color:#1c2127;background:#fff;max-width:1120px;margin:0 auto;padding:1.5em}
h1{margin:0;font-size:1.7em}
h1,p,li,td{overflow-wrap:anywhere}
h2{font-size:1.2em;margin:1.8em 0 .8em;padding-bottom:.2em;border-bottom:1px solid #d5dae0}
h3{font-size:1em;margin:0 0 .3em}
header p,figcaption{color:#59636e;margin:.2em 0}
figcaption{font-size:.87em}
nav{display:flex;flex-wrap:wrap;gap:.2em 1.2em;margin-top:.6em}
a{color:#0072b2;text-decoration:none}
.verdict{background:#e9f3fa;border-left:4px solid #0072b2;margin:1.2em 0;padding:.6em 1em;font-weight:600}
.verdict.failed{background:#fdeae4;border-color:#d55e00}
.warnings{background:#fff6e0;border-left:4px solid #e69f00;margin:1.2em 0;padding:.6em 1em .6em 2em}
.blocks{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,430px),1fr));gap:1.4em 2.2em;align-items:start}
.blocks>p,.wide,.picture{grid-column:1/-1}
figure,.blocks>p{margin:0;min-width:0;break-inside:avoid}
.table,.wide{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums;font-size:.93em}
th,td{padding:.2em .6em;text-align:left;vertical-align:top;border-bottom:1px solid #e8ebee}
thead th{border-bottom:1px solid #59636e;vertical-align:bottom}
tbody th{font-weight:400;color:#434c56}
.number{text-align:right}
td.number{white-space:nowrap}
.marked{background:#e9f3fa;font-weight:600}
svg{display:block;font-size:12px}
svg text{fill:#434c56}
svg path{fill:none;stroke-linecap:round;stroke-linejoin:round}
.grid{stroke:#e8ebee}
.frame{stroke:#59636e}
.guide{stroke:#59636e;stroke-dasharray:2 4}
.legend{display:flex;flex-wrap:wrap;justify-content:center;gap:.1em 1.2em;font-size:.87em;margin:.2em 0}
.legend i{display:inline-block;width:.8em;height:.8em;margin-right:.35em;print-color-adjust:exact}
.view{overflow:auto;max-height:92vh;border:1px solid #d5dae0}
.view svg{max-height:90vh;margin:auto;image-rendering:pixelated}
.view path{vector-effect:non-scaling-stroke}
figure:has(.zoom:checked) .view svg{width:250%;max-height:none}
${LAYER_SWITCHES.join()}{display:none}
@media print{nav{display:none}h2{break-after:avoid}}
`;
