# Prints the share of statements that ran, for each package and in all, from a profile of
# go test -coverpkg. Such a profile lists a block once for each test binary.

NR > 1 {
	statements[$1] = $2
	if ($3 > 0) ran[$1] = 1
}

END {
	for (block in statements) {
		package = substr(block, length(module) + 1)
		sub("/[^/]*$", "", package)
		if (package ~ "^internal/testing/") continue
		count = statements[block]
		total[package] += count
		allTotal += count
		if (block in ran) {
			covered[package] += count
			allCovered += count
		}
	}
	print "coverage of statements:"
	fflush()
	byName = "sort -k 2"
	for (package in total) {
		if (total[package] > 0) printf "%6.1f%% %s\n", 100 * covered[package] / total[package], package | byName
	}
	close(byName)
	if (allTotal > 0) printf "%6.1f%% of all %d\n", 100 * allCovered / allTotal, allTotal
}
