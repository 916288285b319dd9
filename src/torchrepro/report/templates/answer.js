// A case is opened by its number in the results.
const cases = {
  hasPython: (heading, python) => ["", heading.dataset.python].includes(python),
  detailsOf: (row) => findAll("[data-open]", row).map((one) => data()[one.dataset.open]).join(" "),
};
start((box, key) => (box.innerHTML = data()[Number(key)] ?? ""), map && startMap(cases));
