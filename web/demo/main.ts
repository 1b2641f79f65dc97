// What the page does with each file, click and frame. It does one thing at a time, in the order asked.
import { load, type Model } from "../package/index.js";
import { bind, type Choice, choiceFromFile, choicesFor, guess, type Reader } from "./answers.js";
import { draw } from "./draw.js";
import { timeLayers } from "./layers.js";
import * as view from "./view.js";

const SAMPLES = ["face_detection_short_range.tflite", "astronaut.png"];
const WEIGHTS = /params?(__|\.nb)?$|[._](weight|data|bin)$/i;
const PHOTOS = /\.(png|jpe?g|webp|avif|gif|bmp)$/i;

const recipeList = view.byId<HTMLSelectElement>("recipe");
const cameraButton = view.byId("camera");
const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });

let model: Model | undefined;
let choices: Choice[] = [];
let reader: Reader | undefined;
let picture: ImageBitmap | undefined;
let camera: MediaStream | undefined;
let queue = Promise.resolve();
let lastAction = queue;

function enqueue(work: () => Promise<void>): Promise<void> {
  queue = queue.then(work).catch(view.showError);
  return queue;
}

/** For what the user asks: it clears the last error, and marks the page as busy. */
function act(work: () => Promise<void>): void {
  document.body.setAttribute("aria-busy", "true");
  const done = enqueue(() => {
    view.showError();
    return work();
  });
  lastAction = done;
  done.then(() => lastAction === done && document.body.setAttribute("aria-busy", "false"));
}

async function answer(): Promise<void> {
  if (!picture) return;
  const start = performance.now();
  const found = (await reader?.read(picture)) ?? { items: [] };
  view.showAnswer(found, reader && performance.now() - start);
  draw(view.byId("picture"), picture, found);
}

async function setPicture(source: ImageBitmapSource): Promise<void> {
  const next = await createImageBitmap(source);
  picture?.close();
  picture = next;
}

async function setRecipe(choice?: Choice, isGuess = false): Promise<void> {
  reader?.close();
  reader = undefined;
  view.showChoices(choices, choice, isGuess);
  await answer();
  if (model && choice) reader = await bind(model, choice);
}

async function setModel(files: File[]): Promise<void> {
  const own = files.find(({ name }) => !WEIGHTS.test(name)) ?? files[0];
  const others = files.filter((file) => file !== own);
  const next = await load(own, { files: Object.fromEntries(others.map((file) => [file.name, file])) });
  model?.close();
  model = next;
  view.showModel(own.name, model);
  choices = await choicesFor(model);
  await setRecipe(await guess(model, own.name, choices), true);
  await timeLayers(model).then(view.showLayers, view.showError);
}

async function take(files: File[]): Promise<void> {
  const photos = files.filter(({ type, name }) => type.startsWith("image/") || PHOTOS.test(name));
  const recipes = files.filter(({ name }) => name.endsWith(".toml"));
  const parts = files.filter((file) => !photos.includes(file) && !recipes.includes(file));
  if (photos.length > 0) {
    stopCamera();
    await setPicture(photos[0]);
  }
  if (parts.length > 0) await setModel(parts);
  if (recipes.length > 0) {
    choices.unshift(choiceFromFile(recipes[0].name, await recipes[0].text()));
    await setRecipe(choices[0]);
  }
  await answerTwice();
}

// The first picture of a size also makes tables and grows the memory, so its time would mislead.
async function answerTwice(): Promise<void> {
  await answer();
  await answer();
}

function stopCamera(): void {
  for (const track of camera?.getTracks() ?? []) track.stop();
  camera = undefined;
  cameraButton.setAttribute("aria-pressed", "false");
}

async function follow(stream: MediaStream): Promise<void> {
  while (camera === stream && stream.active) {
    await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    await enqueue(async () => {
      if (camera !== stream) return;
      await setPicture(video);
      await answer();
    });
  }
}

async function startCamera(): Promise<void> {
  const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error: Error) => {
    throw new Error(
      `The camera did not start (${error.message}). Check that there is one, and that the page may use it.`,
    );
  });
  camera = stream;
  stream.getTracks()[0].onended = stopCamera;
  cameraButton.setAttribute("aria-pressed", "true");
  video.srcObject = stream;
  await video.play();
  follow(stream);
}

async function takeSamples(): Promise<void> {
  const files = [];
  for (const name of SAMPLES) {
    const response = await fetch(`samples/${name}`);
    if (response.ok) files.push(new File([await response.blob()], name));
  }
  await take(files);
}

for (const id of ["model-file", "photo-file"]) {
  const input = view.byId<HTMLInputElement>(id);
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    act(() => take(files));
  };
}
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const files = [...(event.dataTransfer?.files ?? [])];
  act(() => take(files));
};
recipeList.onchange = () => {
  const choice = choices[Number(recipeList.value)];
  act(() => setRecipe(choice).then(answerTwice));
};
cameraButton.onclick = () => act(async () => (camera ? stopCamera() : startCamera()));

act(takeSamples);
