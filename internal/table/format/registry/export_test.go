package registry

// All lets tests try every format.
var All = all
