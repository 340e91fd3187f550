questions:
  - ask: The Q-Q plot shows heavy tails. Which should you trust less?
    answers:
      - text: The MAE that you measured.
        why: The MAE describes these residuals whatever their distribution.
      - text: A 99% interval worked out from the normal distribution.
        right: true
        why: Extreme errors happen more often than the normal distribution says, so it is likely to be too narrow.
      - text: The sign of each residual.
        why: A residual is a plain difference. It assumes no distribution.
  - ask: The points lie on a straight line with a slope of 3. What does that suggest?
    answers:
      - text: Roughly normal residuals with a standard deviation near 3 °C.
        right: true
        why: Straightness is about the shape. The slope gives the scale.
      - text: Residuals that are not normal, since the slope should be 1.
        why: The slope is 1 only when the residuals have a standard deviation of 1.
      - text: A bias of 3 °C.
        why: A bias raises or lowers the whole line. It does not tilt it.
values:
  residuals: {label: Residuals, unit: °C}
  rank: {label: Rank}
  morning: {label: Morning}
  position: {label: Position}
  theoretical: {label: Normal quantile}
  ordered: {label: Ordered residual, unit: °C}
  normal: {label: Fitted normal, unit: °C}
  bell: {label: Ordered residual, unit: °C}
  heavy: {label: Ordered residual, unit: °C}
  skewed: {label: Ordered residual, unit: °C}
  bell_line: {label: Fitted normal}
  heavy_line: {label: Fitted normal}
  skewed_line: {label: Fitted normal}
steps:
  - say: Sort the residuals, and give each rank its position.
    show: [rank, morning, ordered, position]
  - say: Turn each position into a standard normal quantile, and pair it with its residual.
    show: [rank, position, theoretical, ordered]
plots:
  - name: shapes
    caption: Three invented sets of residuals, on one vertical scale.
    data: generate_distributions
    share_y: true
    panels:
      - {title: Normal, points: [theoretical, bell], line: [theoretical, bell_line]}
      - {title: Heavy tails, points: [theoretical, heavy], line: [theoretical, heavy_line]}
      - {title: Skewed, points: [theoretical, skewed], line: [theoretical, skewed_line]}
  - name: qq
    caption: The line is the normal distribution with these residuals' mean and standard deviation.
    panels:
      - {points: [theoretical, ordered], line: [theoretical, normal]}
