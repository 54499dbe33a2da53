// Prints a `Document` of engine/reports/case_document.py. Its strings are shown, and never evaluated.
#let report = json("case.json")
#let (ink, muted, rule, amber) = ("#1d2026", "#565d68", "#c9ced6", "#8a4700").map(rgb)
#let voices = (
  expert: (rgb("#1b6b45"), rgb("#eef7f1")),
  model: (rgb("#2f5590"), rgb("#f0f4fa")),
  warning: (amber, rgb("#fff5e3")),
)
#let tallest = 105mm

#let fonts = report.fonts.map(((family, points)) => (
  name: family,
  covers: regex("[" + points.map(point => "\\x{" + str(point, base: 16) + "}").join() + "]"),
))
#set document(title: report.title)
#set text(font: (..fonts, "DejaVu Sans"), size: 8.5pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.55em, spacing: 0.85em)
#set block(spacing: 0.85em)
// A long file name has no spaces to break at.
#show regex("[!-~\\p{Latin}\\p{Cyrillic}\\p{Greek}]{24,}"): word => {
  word.text.clusters().chunks(4).map(array.join).join(box())
}

// A paragraph runs from right to left if its first letter does.
#let words(string, ..style) = {
  let leftward = string.contains(regex("^\\P{L}*[\\p{Arabic}\\p{Hebrew}\\p{Syriac}\\p{Thaana}\\p{Nko}]"))
  set text(dir: if leftward { rtl } else { ltr }, ..style)
  string
}
#let brief(string) = {
  let letters = string.replace("\n", " ").clusters()
  box(words(if letters.len() > 44 { letters.slice(0, 43).join() + "…" } else { letters.join(default: "") }))
}

#set page(
  paper: "a4",
  margin: (x: 17mm, top: 24mm, bottom: 22mm),
  header-ascent: 6mm,
  header: context {
    set text(7.5pt)
    grid(
      columns: (1fr, auto),
      column-gutter: 1em,
      [#strong(brief(report.title)) #h(1em) #brief(report.patient)],
      text(weight: "bold", fill: if report.draft { amber } else { ink }, report.standing),
    )
    v(-3pt)
    line(length: 100%, stroke: 0.5pt + rule)
    // A page of pictures must say whose they are.
    let sections = heading.where(level: 1).or(heading.where(level: 2))
    let (earlier, later) = (query(sections.before(here())), query(sections.after(here())))
    let start = if later != () { later.first().location().position() }
    if earlier != () and not (start != none and start.page == here().page() and start.y < 26mm) {
      place(dy: 2.5pt, text(6.5pt, fill: muted)[Continued: #brief(earlier.last().body.text)])
    }
  },
  footer: context {
    set text(7.5pt)
    line(length: 100%, stroke: 0.5pt + rule)
    v(-3pt)
    let pages = counter(page)
    grid(
      columns: (1fr, auto),
      column-gutter: 2em,
      strong(report.notice), [Page #pages.display() of #pages.final().first()],
    )
  },
  background: if report.draft { rotate(-50deg, text(130pt, weight: "bold", fill: luma(244))[DRAFT]) },
)
#show heading: it => block(
  sticky: true,
  above: (0pt, 15pt, 11pt).at(it.level - 1),
  below: (11pt, 8pt, 6pt).at(it.level - 1),
  text((15pt, 11pt, 9pt).at(it.level - 1), weight: "bold", it.body),
)

#let swatch(key) = {
  let (side, stroke) = (5.5pt, 1.2pt + rgb(key.colour))
  let outline = if key.shape == "circle" { circle(width: side, stroke: stroke) } else {
    square(size: side * 0.9, stroke: stroke)
  }
  box(if key.shape == "diamond" { rotate(45deg, outline) } else { outline })
}

#let picture(it) = layout(room => block(breakable: false, {
  let width = calc.min(room.width, tallest * it.aspect)
  set text(7pt)
  set par(spacing: 0.6em, leading: 0.5em)
  block(below: 3.5pt, stroke: 0.4pt + rule, image(it.jpeg, width: width, alt: it.caption))
  [#box(width: width * it.bar_share, height: 2.2pt, fill: ink, baseline: -1.2pt) #it.bar_text]
  if it.caption != "" { par(text(fill: muted, it.caption)) }
  if it.gradient != none {
    let shades = gradient.linear(..it.gradient.colours.map(colour => {
      let (red, green, blue, alpha) = rgb(colour).components()
      color.mix((rgb(red, green, blue), alpha), (white, 100% - alpha), space: rgb)
    }), space: rgb)
    par[#box(words(it.gradient.low)) #box(width: 16mm, height: 5.5pt, fill: shades) #box(words(it.gradient.high))]
  }
  if it.keys != () { par(it.keys.map(key => box[#swatch(key)#h(4pt)#key.text#h(6pt)]).join([ ])) }
}))

#let tabled(it) = {
  let headed = it.head != ()
  let cell(string) = align(left, words(string))
  set text(8pt)
  table(
    columns: it.widths.map(width => width * 1fr),
    inset: (left: 0pt, right: 6pt, y: if headed { 3.8pt } else { 2.8pt }),
    stroke: if headed { (_, _) => (bottom: 0.4pt + rule) },
    ..if headed { (table.header(..it.head.map(name => strong(cell(name)))),) },
    ..it
      .rows
      .map(row => row
        .enumerate()
        .map(((place, string)) => table.cell(
          breakable: row.any(each => each.len() > 500 or each.split("\n").len() > 20),
          if headed or place > 0 { cell(string) } else { text(fill: muted, cell(string)) },
        )))
      .flatten(),
  )
}

// On one page if it is short. What is too long for one has to break, or its end would be lost.
#let kept(longest, body) = layout(room => block(
  breakable: measure(body, width: room.width).height > longest,
  body,
))

#let printed(blocks, top: false) = for it in blocks {
  if it.kind == "heading" {
    if it.level == 1 and top { pagebreak(weak: true) }
    heading(level: it.level, text(it.text))
    if it.note != "" { block(sticky: true, text(7.5pt, fill: muted, it.note)) }
  } else if it.kind == "text" {
    let style = (
      plain: (:),
      strong: (size: 10pt, weight: "bold"),
      small: (size: 7.5pt, fill: muted),
      warning: (fill: amber),
    ).at(it.style)
    for line in it.text.split("\n").filter(line => line.trim() != "") {
      block(width: 100%, spacing: 0.75em, words(line, ..style))
    }
  } else if it.kind == "table" {
    tabled(it)
  } else if it.kind == "picture" {
    picture(it)
  } else if it.kind == "columns" {
    let widths = it.widths.map(width => width * 1fr)
    let row = grid(columns: widths, column-gutter: 4mm, ..it.columns.map(each => printed(each)))
    kept(200mm, row)
  } else if it.kind == "panel" {
    let (deep, pale) = voices.at(it.voice)
    kept(90mm, block(width: 100%, fill: pale, stroke: (left: 2pt + deep), inset: (x: 8pt, y: 7pt), {
      block(sticky: true, text(7.5pt, weight: "bold", fill: deep, upper(it.title)))
      printed(it.blocks)
    }))
  }
}

#block(below: 11pt, text(17pt, weight: "bold", report.title))
#printed(report.blocks, top: true)
