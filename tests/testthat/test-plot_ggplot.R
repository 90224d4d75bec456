skip_if_not_installed("ggplot2", "3.5.0")

study <- cbind(markers, arm = gl(2, 30, labels = c("placebo", "vaccine")), site = c("north", "south"))
layer_of <- function(plot, geom) {
  ggplot2::layer_data(plot, which(vapply(plot$layers, function(layer) inherits(layer$geom, geom), NA))[1])
}

test_that("every autoplot renders without a warning, and shows the fit's numbers", {
  pdf(NULL)
  on.exit(dev.off())
  plots <- list(
    scree = ggplot2::autoplot(fit, "scree"),
    heat = ggplot2::autoplot(fit, "correlations", variables = c("Y9", "Y1")),
    covariates = ggplot2::autoplot(fit, "covariates", data = study),
    scores = ggplot2::autoplot(fit, k = 2:3, group = markers$Y1),
    biplot = ggplot2::autoplot(fit, "biplot", group = study$arm),
    curves = ggplot2::autoplot(fit, "curves", 2, n_variables = 2, bootstrap = fsdam_bootstrap(fit, 4, seed = 1)),
    bare = ggplot2::autoplot(fsdam_load(fsdam_save(fit, tempfile())), "curves", n_variables = 1)
  )
  for (plot in plots) expect_no_warning(ggplot2::ggplotGrob(plot))
  expect_equal(layer_of(plots$scree, "GeomPoint")$y[2:4], fit$mse)
  expect_equal(plots$heat$data$correlation, as.vector(fit$correlations[c(9, 1), ]))
  expect_equal(layer_of(plots$scores, "GeomPoint")$y, unname(fit$code[, 3]))
  expect_equal(layer_of(plots$curves, "GeomPoint")$y, as.vector(plot(fit, "decoder.func", 2)$values[, 1:2]))
  expect_refusal(ggplot2::autoplot(fit, "scree", group = study$arm), "takes no `group`")
})

test_that("facets by the data's columns keep each box and ellipse with its points", {
  plot <- ggplot2::autoplot(fit, k = 1, data = study, group = interaction(study$arm, study$site))
  boxes <- layer_of(plot + ggplot2::facet_wrap(~site), "GeomBoxplot")
  expect_equal(boxes$middle, as.vector(tapply(fit$code[, 1], study[c("arm", "site")], median)))
  expect_equal(as.integer(boxes$PANEL), c(1, 1, 2, 2))
  ellipses <- layer_of(ggplot2::autoplot(fit, data = study, group = "arm") + ggplot2::facet_wrap(~arm), "GeomPath")
  expect_equal(as.integer(ellipses$PANEL), as.vector(ellipses$group))
})

test_that("panels on different scales each get their own ticks", {
  raw <- exp(6 * markers)
  mixed <- fsdam(raw, 1, transformation = c(Y1 = "log", Y2 = "none"))
  plot <- ggplot2::autoplot(mixed, "curves", variables = c("Y1", "Y2"))
  points <- layer_of(plot, "GeomPoint")
  for (j in 1:2) {
    axis <- ggplot2::get_guide_data(plot, "y", j)
    spaced <- list(log, identity)[[j]]
    ticks <- data.frame(height = axis$.value, value = spaced(as.numeric(gsub(",", "", axis$.label))))
    read_off <- predict(lm(value ~ height, ticks), data.frame(height = points$y[points$PANEL == j]))
    on_axis <- plot$data$.cell[points$PANEL == j] == "Measured"
    expect_equal(unname(read_off)[on_axis], spaced(raw[[j]])[on_axis])
  }
})
