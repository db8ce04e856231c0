# Write `seconds` and `estimates` to outcome.json in `folder`.
json_array <- function(x) {
  cells <- if (is.matrix(x)) apply(x, 1, json_array) else sprintf("%.12g", x)
  paste0("[", paste(cells, collapse = ","), "]")
}
status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status") else "VmHWM: 0"
kilobytes <- as.numeric(gsub("[^0-9]", "", grep("VmHWM", status, value = TRUE)))
fields <- paste0('"', names(estimates), '":', sapply(estimates, json_array), collapse = ",")
writeLines(
  sprintf('{"seconds":%s,"megabytes":%f,"estimates":{%s}}', json_array(seconds), kilobytes / 1024, fields),
  file.path(folder, "outcome.json"))
