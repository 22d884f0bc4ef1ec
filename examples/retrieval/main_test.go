package main

func Example() {
	main()
	// Output:
	// at first: ["The launch is in May" "The launch is off"]
	// after undo: ["The launch is in May"]
	// after redo: ["The launch is in May" "The launch is off"]
	// after revert: ["The launch is off"]
}
