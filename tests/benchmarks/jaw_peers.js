// Runs wawa-lipsync and HeadAudio as their READMEs say, with their defaults, on a browser's own audio graph.
// The graph is rendered offline, and is stopped 60 times a second for what a page does at each animation frame.
const [peer, samplesUrl, rateHz, fps, names, done] = arguments;

const drivers = {
  async "wawa-lipsync"(context, source) {
    const { Lipsync } = await import("/wawa-lipsync/dist/wawa-lipsync.es.js");
    window.AudioContext = function () { return context; };
    performance.now = () => 1000 * context.currentTime;
    const lipsync = new Lipsync();
    source.connect(lipsync.analyser).connect(context.destination);
    return () => {
      lipsync.processAudio();
      return { [lipsync.viseme]: 1 };
    };
  },
  async HeadAudio(context, source) {
    const home = "/@met4citizen/headaudio", values = {};
    const { HeadAudio } = await import(`${home}/modules/headaudio.mjs`);
    await context.audioWorklet.addModule(`${home}/modules/headworklet.mjs`);
    const node = new HeadAudio(context);
    await node.loadModel(`${home}/dist/model-en-mixed.bin`);
    await new Promise(resolve => setTimeout(resolve, 100));
    node.onvalue = (name, value) => { values[name] = value; };
    source.connect(node);
    return () => {
      node.update(1000 / fps);
      return values;
    };
  },
};

async function run() {
  const samples = new Float32Array(await (await fetch(samplesUrl)).arrayBuffer());
  const context = new OfflineAudioContext(1, samples.length, rateHz);
  const buffer = context.createBuffer(1, samples.length, rateHz);
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  const frame = await drivers[peer](context, source), rows = [];
  for (let number = 0; (number + 1) / fps < buffer.duration; number++) {
    context.suspend(number / fps).then(async () => {
      await scheduler.postTask(() => {}, { priority: "background" }); // lets the worklet's messages arrive
      const values = frame();
      rows.push(names.map(name => values[name] ?? 0));
      context.resume();
    });
  }
  source.start();
  await context.startRendering();
  return rows;
}

run().then(done, error => done(String(error)));
