// The viewer in Chromium. Its figures are checked against known stacks and against the command.
// All the tests are in one process, so that they share one browser and their recordings.
import "./topics/flames.js";
import "./topics/search.js";
import "./topics/names.js";
import "./topics/transforms.js";
import "./topics/model.js";
import "./topics/trees.js";
import "./topics/time.js";
import "./topics/heap.js";
import "./topics/code.js";
import "./topics/comparison.js";
import "./topics/safety.js";
