// The layout of a report's PDF. pdf.py gives the report as JSON, whose strings are only ever shown.
// Nothing here may evaluate a string, import a package or read a file.

#let data = json(bytes(sys.inputs.data))
#let colour(name) = rgb(data.colours.at(name))
#let is-chinese = data.language == "zh"
#let han = "[\p{Han}\u{3000}-\u{303f}\u{ff00}-\u{ffef}]"

#let wide-marks = (name: data.fonts.chinese, covers: regex("[“”‘’…—]"))
#set document(title: data.title)
#set text(
  // In Chinese, quotation marks and dashes are the wide ones.
  font: if is-chinese { (wide-marks,) } + data.fonts.text,
  lang: data.language,
  region: if is-chinese { "cn" },
  fill: colour("ink"),
  hyphenate: false,
  overhang: false,
  top-edge: 0.85em,
  bottom-edge: -0.25em,
)
#set par(leading: if is-chinese { 0.6em } else { 0.4em }, linebreaks: "simple")
#set page(
  paper: "a4",
  margin: data.margin * 1pt,
  footer: context {
    set text(8.5pt, colour("muted"))
    align(center, counter(page).display("1 / 1", both: true))
  },
)
#show math.equation: set text(
  font: ("New Computer Modern Math", ..data.fonts.text),
  top-edge: "bounds",
  bottom-edge: "bounds",
)

// Many fonts come without a bold or an italic, and Typst does not imitate them.
#let thickened(body) = context text(stroke: 0.028em + text.fill, body)
#let bold(body) = if not data.has-bold.text { thickened(body) } else {
  show regex(han + "+"): it => if data.has-bold.chinese { it } else { thickened(it) }
  strong(body)
}
#let italic(body) = {
  let upright = if data.has-italic { han } else { han + "|[\w--\p{Han}]{1,18}" }
  show regex(upright): it => box(skew(ax: -11deg, it))
  emph(body)
}

// The kinds of node are those of maths.py.
#let maths(node) = {
  let parts = if node.kind == "table" { () } else { node.parts.map(maths) }
  let empty = (kind: "row", text: "", parts: ())
  let part(index) = if node.parts.at(index) != empty { parts.at(index) }
  let kind = node.kind
  if kind == "row" { parts.sum(default: []) }
  else if kind in ("variable", "operator") { [#symbol(node.text)] }
  else if kind == "text" { text(node.text) }
  else if kind == "space" { h(float(node.text) * 1em) }
  else if kind == "fraction" { math.frac(..parts) }
  else if kind == "stack" { math.vec(delim: none, ..parts) }
  else if kind == "root" { math.root(part(1), parts.at(0)) }
  else if kind == "scripts" { math.attach(math.scripts(parts.at(0)), b: part(1), t: part(2)) }
  else if kind == "limits" {
    let is-large = node.parts.at(0).text.contains(regex("[∏-∑⋀-⋃⨀-⨆]"))
    math.attach(math.limits(parts.at(0), inline: not is-large), b: part(1), t: part(2))
  }
  else if kind == "primed" { math.attach(parts.at(0), b: part(1), tr: math.primes(int(node.text))) }
  else if kind == "accent" { math.accent(parts.at(0), node.text) }
  else if kind == "over" and node.text == "_" { math.overline(..parts) }
  else if kind == "over" { math.overbrace(..parts) }
  else if kind == "under" and node.text == "_" { math.underline(..parts) }
  else if kind == "under" { math.underbrace(..parts) }
  else if kind == "fenced" { math.lr(parts.sum()) }
  else if kind == "cancelled" { math.cancel(..parts) }
  else if kind == "boxed" { box(stroke: 0.5pt, inset: 3pt, math.equation(..parts)) }
  else if kind == "table" {
    let lines = node.parts.map(line => line.parts.map(maths))
    if node.text.starts-with("rl") {
      let point = $&$.body
      lines.map(cells => cells.join(point)).join(linebreak())
    } else {
      let side = (l: left, c: center, r: right).at(node.text.at(0, default: "c"))
      math.mat(delim: none, align: side, column-gap: 1em, row-gap: 0.4em, ..lines)
    }
  }
}

// A formula that is wider than the page is made smaller, since it cannot be broken.
#let display(formula) = block(width: 100%, above: 12pt, below: 12pt, layout(room => {
  let body = box(math.equation(block: true, formula))
  let ratio = calc.min(1, 0.98 * room.width / calc.max(measure(body).width, 1pt))
  align(center, scale(ratio * 100%, reflow: true, body))
}))

#let mark(run) = {
  let (ink, fill) = data.marks.at(run.standing, default: (data.colours.muted, ""))
  let body = text(0.78em, rgb(ink), run.text)
  if fill != "" {
    body = box(fill: rgb(fill), radius: 2pt, inset: (x: 2pt), outset: (y: 1pt), body)
  }
  // At the start of a line, it would seem to belong to the next sentence.
  sym.wj + box(inset: (left: 1pt, right: 2pt), body)
}

// A word that is longer than a line, such as an address, may break inside, but not in a number.
#let breakable(words, longest) = {
  let pattern = regex("[\S--" + han + "]{" + str(longest + 1) + ",}")
  if not words.contains(pattern) { return words }
  let piece = regex("(?:\d[\d.,]{0,17}|\p{L}{1,8}|.)\p{M}*")
  show pattern: it => it.text.matches(piece).map(each => each.text).join(box())
  words
}

#let styled(run, longest) = {
  let body = if "formula" in run {
    let formula = maths(run.formula)
    text(1.12em, if run.is_display { display(formula) } else { math.equation(formula) })
  } else if "standing" in run { mark(run) }
  else if "is_citation" in run {
    sym.wj + text(0.72em, colour("accent"), weight: "regular", baseline: -0.38em, run.text)
  } else { breakable(run.text, longest) }
  if "code" in run { body = text(font: data.fonts.mono, size: 0.9em, body) }
  // In a formula, bold and italic have a meaning.
  if "bold" in run and "formula" not in run { body = bold(body) }
  if "italic" in run and "formula" not in run { body = italic(body) }
  if "struck" in run { body = strike(body) }
  if "url" in run {
    body = link(run.url, text(colour("accent"), underline(offset: 2pt, stroke: 0.4pt, body)))
  }
  if "target" in run { body = link(label(run.target), body) }
  body
}

#let inline(runs, longest: 40) = runs.map(run => styled(run, longest)).sum(default: [])
#let anchor(name) = if name != none [#metadata(none)#label(name)]

#let paragraph(item) = {
  let style = data.styles.at(item.kind)
  set text(style.size * 1pt, rgb(style.colour))
  let body = inline(item.runs)
  if style.bold { body = bold(body) }
  if item.kind in ("h1", "h2", "h3") {
    let level = int(item.kind.last())
    let words = item.runs.filter(run => "is_citation" not in run and "standing" not in run)
    // The bookmark has the words alone, and the page has them in their styles.
    body = {
      show heading: text(style.size * 1pt, weight: "regular", body)
      heading(level: level, bookmarked: level < 3, words.map(run => run.text).sum(default: ""))
    }
  }
  if item.kind == "entry" and "target" in item.runs.at(0) {
    let target = label(item.runs.at(0).target)
    let rule = line(length: 100%, stroke: 0.4pt + colour("rule"))
    let leader = box(width: 1fr, inset: (x: 5pt), rule)
    body += leader + link(target, context str(locate(target).page()))
  }
  if item.marker != "" {
    let marker = align(right, text(colour("muted"), item.marker))
    body = place(dx: -66pt, box(width: 60pt, marker)) + body
  }
  let is-framed = style.fill != "" or style.bar != ""
  if is-framed {
    body = block(
      width: 100%,
      fill: if style.fill != "" { rgb(style.fill) },
      stroke: if style.bar != "" { (left: 2.25pt + rgb(style.bar)) },
      inset: (left: 10pt) + if style.fill != "" { (right: 8pt, y: 6pt) } else { (y: 1pt) },
      body,
    )
  }
  block(
    width: 100%,
    above: (style.before + 3) * 1pt,
    below: (item.after + 3) * 1pt,
    inset: (left: (style.indent + data.indent * item.depth) * 1pt),
    sticky: style.bold or item.kind in ("reference", "address"),
    anchor(item.label) + body,
  )
}

#let grid-of(item) = {
  set text(item.size * 1pt, number-width: "tabular")
  let padding = data.padding * 1em
  let cells(row) = row.cells.enumerate().map(((column, runs)) => table.cell(
    breakable: row.is-long,
    if column == 0 { anchor(row.label) } + inline(runs, longest: data.longest-word),
  ))
  let rows = item.rows.map(cells)
  // A header as tall as a page would leave no room for the rows.
  let head = if item.has-header {
    (table.header(repeat: not item.rows.at(0).is-long, ..rows.remove(0)),)
  }
  let is-header(y) = item.has-header and y == 0
  let is-short = rows.len() <= 5 and not item.rows.any(row => row.is-long)
  block(above: 10pt, below: 14pt, breakable: not is-short, table(
    columns: item.widths.map(width => width * 1pt),
    align: (x, y) => (
      (center: center, right: right, number: right).at(item.sides.at(x), default: left)
        + if is-header(y) { bottom } else { top }
    ),
    inset: (x, y) => (
      left: if item.sides.at(x) == "notes" { -0.3em } else { padding },
      right: padding,
      y: 0.5em,
    ),
    fill: (x, y) => if is-header(y) { colour("shade") },
    stroke: (x: none, top: none, bottom: 0.5pt + colour("rule")),
    ..head,
    ..rows.flatten(),
  ))
}

#for item in data.blocks {
  if item.kind == "table" { grid-of(item) }
  else if item.kind == "rule" {
    block(above: 9pt, below: 14pt, line(length: 100%, stroke: colour("accent")))
  } else if item.kind == "chart" {
    block(below: 14pt, image(bytes(item.svg), format: "svg", width: 100%, alt: item.description))
  } else { paragraph(item) }
}
