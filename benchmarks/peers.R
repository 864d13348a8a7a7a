# Runs one job of the matrix with an R peer, under gpubn's settings, and writes peer.tsv.
job <- jsonlite::fromJSON(commandArgs(TRUE))
library(job$peer, character.only = TRUE)

with_bnlearn <- function() {
  discrete <- job$test == "g2"
  data <- read.csv(job$data, colClasses = if (discrete) "factor" else "numeric", na.strings = "")
  name <- chartr("-", ".", job$algorithm)
  testing <- list(test = if (discrete) "mi" else "cor", alpha = job$alpha, max.sx = job$max_conditioning)
  scoring <- list(maxp = if (is.null(job$max_parents)) Inf else job$max_parents)
  options <- switch(name, hc = , tabu = scoring, mmhc = list(restrict.args = testing), testing)
  # A cluster slows the learners down on small tables, and hc and tabu take none.
  shared <- !is.null(job$resamples) || (ncol(data) * nrow(data) > 1e6 && !name %in% c("hc", "tabu", "mmhc"))
  cluster <- if (shared && job$cores > 1) parallel::makeForkCluster(job$cores)
  function() {
    if (is.null(job$resamples)) return(arcs(do.call(name, c(list(data), options, if (shared) list(cluster = cluster)))))
    strengths <- boot.strength(data, cluster, R = job$resamples, m = round(job$sample_fraction * nrow(data)),
                               algorithm = name, algorithm.args = options)
    strengths[strengths$strength > 0.5, 1:2]
  }
}

with_forest <- function() {
  data <- t(read.delim(job$data, row.names = 1, check.names = FALSE))
  listed <- read.delim(job$classes, colClasses = "character")
  classes <- factor(listed$class[match(rownames(data), listed$observation)])
  function() {
    found <- if (job$peer == "ranger") {
      ranger(x = data, y = classes, num.trees = job$trees, importance = "permutation", num.threads = job$cores)$variable.importance
    } else {
      randomForest(data, classes, ntree = job$trees, importance = TRUE)$importance[, "MeanDecreaseGini"]
    }
    data.frame(colnames(data), found)
  }
}

learning <- if (job$peer == "bnlearn") with_bnlearn() else with_forest()
cat("loaded\n")
flush(stdout())
began <- Sys.time()
pairs <- learning()
cat(sprintf('{"learning": %f}\n', as.numeric(Sys.time() - began, units = "secs")))
write.table(pairs, "peer.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
