package main

func Example() {
	main()
	// Output:
	// editor-1/tab-7: saved
	// editor-2/tab-3: somebody else has saved first; reload
}
