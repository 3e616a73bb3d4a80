//go:build unix

package soak

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGaugeTellsGrowthFromNoise(t *testing.T) {
	var g Gauge
	for i := range int64(40) {
		g.Sample("leak", 100+3*i, 10)
		g.Sample("warms up", min(20*i, 100), 10)
		g.Sample("has peaks", 100+i%4/3*900, 10)
	}
	g.Sample("one sample", 1, 0)
	table, grown := g.judge()
	assert.Equal(t, []string{"leak"}, grown)
	assert.Contains(t, table, "| leak | 40 | 145 | 205 | 217 |")
}

func TestReaderFollowsWholeRecords(t *testing.T) {
	dir := t.TempDir()
	w, err := NewWriter[int](dir)
	require.NoError(t, err)
	defer w.Close()
	r := NewReader[int](dir)
	read := func() (records []int) {
		require.NoError(t, r.Read(func(n int) { records = append(records, n) }))
		return records
	}

	w.Write(1)
	w.Write(2)
	_, _ = w.file.WriteString("3")
	assert.Equal(t, []int{1, 2}, read())
	_, _ = w.file.WriteString("4\n")
	assert.Equal(t, []int{34}, read())
	assert.Empty(t, read())
}

func TestPlanComesFromTheEnvironment(t *testing.T) {
	t.Setenv("HOLDFAST_SEED", " 7")
	t.Setenv("HOLDFAST_SOAK", "")
	p := Load(t)
	assert.Equal(t, Plan{Seed: 7}, p)
	assert.Equal(t, Plan{Seed: 7}.Rand("a").Int(), p.Rand("a").Int())
	assert.NotEqual(t, p.Rand("b").Int(), p.Rand("a").Int())
	t.Setenv("HOLDFAST_SOAK", "30m")
	assert.True(t, Load(t).Long())
}
