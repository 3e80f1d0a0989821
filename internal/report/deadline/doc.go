// Package deadline finds the expected files that have not come.
//
// A [Rule] says which files must come, and by when. A tracker holds one rule's state. It is pure:
// it is given the time and the landings, and returns events. [Start] feeds the trackers from a
// receiver's history and stores them, and [Read] shows them, whether the receiver runs or not.
package deadline
